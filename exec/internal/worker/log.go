package worker

import (
	"context"
	"io"
	"log/slog"
)

// stackHandler writes a record as one line of text, and then any "stack" attribute as it is, for people to read.
type stackHandler struct {
	slog.Handler
	out io.Writer
}

func newLogHandler(out io.Writer) slog.Handler {
	return stackHandler{Handler: slog.NewTextHandler(out, nil), out: out}
}

func (h stackHandler) Handle(ctx context.Context, r slog.Record) error {
	var stack string
	line := slog.NewRecord(r.Time, r.Level, r.Message, r.PC)
	for attr := range r.Attrs {
		if attr.Key == "stack" {
			stack = attr.Value.String()
		} else {
			line.AddAttrs(attr)
		}
	}
	err := h.Handler.Handle(ctx, line)
	if err == nil && stack != "" {
		_, err = io.WriteString(h.out, stack)
	}
	return err
}

func (h stackHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return stackHandler{Handler: h.Handler.WithAttrs(attrs), out: h.out}
}
