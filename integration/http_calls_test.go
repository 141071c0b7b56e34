package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// slowHook takes 20 ms for a post. It is busy for one request in 500, refuses a negative number, and notes what overlaps.
type slowHook struct {
	mu                       sync.Mutex
	requests, inFlight, most int
	open                     map[int]bool
	overlaps                 int
	byKey                    map[int][]int
}

func (h *slowHook) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	var in struct{ K, N int }
	_ = json.NewDecoder(request.Body).Decode(&in) // a bad body shows as a wrong number
	h.mu.Lock()
	if h.open[in.K] {
		h.overlaps++
	}
	h.open[in.K], h.inFlight = true, h.inFlight+1
	h.most = max(h.most, h.inFlight)
	h.mu.Unlock()
	time.Sleep(20 * time.Millisecond)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.open[in.K], h.inFlight, h.requests = false, h.inFlight-1, h.requests+1
	switch {
	case h.requests%500 == 0:
		w.WriteHeader(http.StatusServiceUnavailable)
	case in.N < 0:
		w.WriteHeader(http.StatusBadRequest)
	default:
		h.byKey[in.K] = append(h.byKey[in.K], in.N)
		fmt.Fprintf(w, `{"twice": %d}`, 2*in.N)
	}
}

func TestHTTPBoltOverlapsRequestsButNotThoseOfAKey(t *testing.T) {
	t.Parallel()
	const n, keys = 1200, 40
	var lines, answers strings.Builder
	want := map[int][]int{}
	for i := range n {
		if k := i * i % 97 % keys; i == 77 {
			fmt.Fprintf(&lines, "{\"k\":%d,\"n\":-1}\n", k)
		} else {
			fmt.Fprintf(&lines, "{\"k\":%d,\"n\":%d}\n", k, i)
			fmt.Fprintf(&answers, "{\"twice\":%d,\"k\":%d,\"n\":%d}\n", 2*i, k, i)
			want[k] = append(want[k], i)
		}
	}
	for _, fields := range []string{"", ", fields: twice"} {
		h := &slowHook{open: map[int]bool{}, byKey: map[int][]int{}}
		web := httptest.NewServer(h)
		defer web.Close()
		run := runLines(t, lines.String(), "k,n", fmt.Sprintf("type: http, with: {url: '%s', key: k, concurrency: 30%s}", web.URL, fields), fields != "")
		if printed := run.ok(); fields != "" && printed != answers.String() {
			t.Errorf("the answers are not those of the tuples, in order:\n%.300s", printed)
		}
		expectText(t, run.stderr, "1 tuple was rejected")
		if h.overlaps > 0 || h.most < 10 || h.most > 30 {
			t.Errorf("%d requests overlapped one with their key, and %d were in flight at most", h.overlaps, h.most)
		}
		for k := range want {
			if !slices.Equal(h.byKey[k], want[k]) {
				t.Errorf("key %d got %v, want %v", k, h.byKey[k], want[k])
			}
		}
	}
}

func TestHTTPBoltAsksForTextAsText(t *testing.T) {
	t.Parallel()
	mux := http.NewServeMux()
	mux.HandleFunc("GET /users/{id}/card", func(w http.ResponseWriter, request *http.Request) {
		switch id := request.PathValue("id"); id {
		case "nobody":
			w.WriteHeader(http.StatusNotFound)
		case "page":
			fmt.Fprint(w, "<html>")
		default:
			_ = json.NewEncoder(w).Encode(map[string]any{"path": id, "query": request.URL.Query(), "price": json.Number(longDecimal)}) // a short answer is rejected
		}
	})
	web := httptest.NewServer(mux)
	defer web.Close()
	const odd = "a/b?c=d#e+f %41;ü"
	lines := fmt.Sprintf("{\"id\":%q}\n{\"id\":\"nobody\"}\n{\"id\":\"..\"}\n{\"id\":\"page\"}\n{\"id\":null}\n", odd)
	run := runLines(t, lines, "id", fmt.Sprintf("type: http, with: {url: '%s/users/{id}/card?q={id}', fields: [path, query, price]}", web.URL), true)
	expectText(t, run.ok()+run.stderr, fmt.Sprintf(`{"path":%q,"query":{"q":[%[1]q]},"price":%s,"id":%[1]q}`, odd, longDecimal),
		`{"path":null,"query":null,"price":null,"id":"nobody"}`, "3 tuples were rejected")

	for options, problem := range map[string]string{
		"url: 'http://{id}/', fields: a":              "only in the path or the query",
		"url: '" + web.URL + "/{di}', fields: a":      `"di"`,
		"url: '" + web.URL + "', fields: a, batch: 2": "there is no batch",
		"url: '" + web.URL + "', method: get":         "method needs fields",
	} {
		expectText(t, runLines(t, "", "id", "type: http, with: {"+options+"}", false).stderr, problem)
	}
}
