package rpc

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
)

// maxReason bounds the text of an Error, in bytes.
const maxReason = 64 << 10

// Post sends an encoded request, and returns the answer.
func Post(ctx context.Context, client *http.Client, url string, encoded []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(encoded))
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, Unreachable{errors.Unwrap(err)} // the URL means nothing to a reader
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	reason, err := io.ReadAll(io.LimitReader(response.Body, maxReason))
	if err != nil {
		return nil, Unreachable{err}
	}
	return nil, Error{response.Header.Get(codeHeader), errors.New(string(bytes.TrimSpace(reason)))}
}

func handle[In any](mux Mux, name string, flush bool, write func(context.Context, In, io.Writer) error) {
	mux.HandleFunc("POST /"+name, func(w http.ResponseWriter, r *http.Request) {
		var in In
		if err := decode(r.Body, &in); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		_, _ = io.Copy(io.Discard, r.Body) // only at its end does the server notice a caller that hangs up
		answer := &answerWriter{w: w, flush: flush}
		err := write(r.Context(), in, answer)
		if err == nil {
			return
		} else if answer.begun {
			panic(http.ErrAbortHandler) // so that the caller cannot take a part for the whole
		}
		if coded, ok := errors.AsType[Error](err); ok {
			w.Header().Set(codeHeader, coded.Code)
		}
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	})
}

type answerWriter struct {
	w            http.ResponseWriter
	flush, begun bool
}

func (a *answerWriter) Write(part []byte) (int, error) {
	a.begun = true
	n, err := a.w.Write(part)
	if err == nil && a.flush {
		err = http.NewResponseController(a.w).Flush()
	}
	return n, err
}
