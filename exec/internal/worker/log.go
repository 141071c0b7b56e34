package worker

import (
	"context"
	"io"
	"log/slog"

	"github.com/gale/gale/conf"
)

// stackHandler writes a record as one line of text, and then any "stack" attribute as it is, for people to read.
type stackHandler struct {
	slog.Handler
	out       io.Writer
	concealer *conf.Concealer
}

// newLogHandler shows a source's placeholders in place of their values, which may be secrets.
func newLogHandler(out io.Writer, source *conf.Source) slog.Handler {
	sensitive := source.Sensitive()
	concealer, options := conf.NewConcealer(sensitive), &slog.HandlerOptions{}
	if len(sensitive) > 0 {
		options.ReplaceAttr = func(_ []string, attr slog.Attr) slog.Attr {
			if kind := attr.Value.Kind(); attr.Key != slog.LevelKey && (kind == slog.KindString || kind == slog.KindAny) {
				return slog.String(attr.Key, concealer.Replace(attr.Value.String()))
			}
			return attr
		}
	}
	return stackHandler{Handler: slog.NewTextHandler(out, options), out: out, concealer: concealer}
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
		_, err = io.WriteString(h.out, h.concealer.Replace(stack))
	}
	return err
}

func (h stackHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.Handler = h.Handler.WithAttrs(attrs)
	return h
}
