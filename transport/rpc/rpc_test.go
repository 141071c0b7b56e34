package rpc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
)

// byURL takes a server's URL as the target.
type byURL struct{}

func (byURL) Post(ctx context.Context, url, name string, request []byte) (io.ReadCloser, error) {
	return Post(ctx, http.DefaultClient, url+"/"+name, request)
}

func TestACallerTellsErrorsApartByTheirType(t *testing.T) {
	const half = Method[int, int]("half")
	mux := http.NewServeMux()
	half.Handle(mux, func(_ context.Context, n int) (int, error) {
		if n%2 != 0 {
			return 0, fmt.Errorf("halve %d: %w", n, Error{"odd", errors.New("it is odd")})
		}
		return n / 2, nil
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	if got, err := half.Call(t.Context(), byURL{}, server.URL, 8); got != 4 || err != nil {
		t.Errorf("got %d, %v", got, err)
	}
	_, err := half.Call(t.Context(), byURL{}, server.URL, 7)
	if answered, _ := errors.AsType[Error](err); answered.Code != "odd" || err.Error() != "halve 7: it is odd" {
		t.Errorf("got %#v", err)
	}
	server.Close()
	if _, err := half.Call(t.Context(), byURL{}, server.URL, 8); !errors.As(err, new(Unreachable)) {
		t.Errorf("with no server it gave %#v", err)
	}
}

func TestAStreamThatFailsIsNotTakenForWhole(t *testing.T) {
	const part = Stream[string]("part")
	mux := http.NewServeMux()
	part.HandleWriting(mux, func(_ context.Context, text string, w io.Writer) error {
		_, err := io.WriteString(w, text)
		return errors.Join(err, errors.New("the disk failed"))
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	body, err := part.Open(t.Context(), byURL{}, server.URL, "first")
	if err != nil {
		t.Fatal(err)
	}
	defer body.Close()
	if got, err := io.ReadAll(body); string(got) != "first" || err == nil {
		t.Errorf("got %q, %v", got, err)
	}
}

type bounded struct{ byURL }

func (bounded) MaxAnswer() int64 { return 1000 }

func TestAnAnswerPastTheBoundIsRefusedUnread(t *testing.T) {
	mux := http.NewServeMux()
	Stream[int]("spaces").HandleWriting(mux, func(_ context.Context, count int, w io.Writer) error {
		_, err := io.WriteString(w, "7")
		for ; count != 0 && err == nil; count-- { // a negative count has no end
			_, err = io.WriteString(w, " ")
		}
		return err
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	for count, want := range map[int]error{999: nil, 1000: ErrTooLarge, -1: ErrTooLarge} {
		if got, err := Method[int, int]("spaces").Call(t.Context(), bounded{}, server.URL, count); !errors.Is(err, want) || err == nil && got != 7 {
			t.Errorf("with %d spaces it gave %d, %v", count, got, err)
		}
	}
}
