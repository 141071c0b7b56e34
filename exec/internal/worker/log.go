package worker

import (
	"context"
	"io"
	"log/slog"
	"strings"

	"github.com/gale/gale/conf"
)

// stackHandler writes a record as one line of text, and then, for people to read, the whole of a message of several lines and any "stack" attribute.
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
	var below string
	if strings.Contains(strings.TrimSpace(r.Message), "\n") {
		below = indented(h.concealer.Replace(r.Message))
		r.Message = conf.Headline(r.Message)
	}
	line := slog.NewRecord(r.Time, r.Level, r.Message, r.PC)
	for attr := range r.Attrs {
		if attr.Key == "stack" {
			below += indented(h.concealer.Replace(attr.Value.String()))
		} else {
			line.AddAttrs(attr)
		}
	}
	err := h.Handler.Handle(ctx, line)
	if err == nil && below != "" {
		_, err = io.WriteString(h.out, below)
	}
	return err
}

// indented keeps the lines of a user's text from being read as records of their own.
func indented(text string) string {
	return "  " + strings.ReplaceAll(strings.TrimRight(text, "\r\n"), "\n", "\n  ") + "\n"
}

func (h stackHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.Handler = h.Handler.WithAttrs(attrs)
	return h
}
