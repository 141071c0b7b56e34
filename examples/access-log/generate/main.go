// Generate writes the example's made-up access log, the same every time: 1,000 lines, one of them cut off.
//
//	go run ./examples/access-log/generate > examples/access-log/access.log
package main

import (
	"fmt"
	"math/rand/v2"
	"time"
)

const lines, brokenLine = 1000, 640

type page struct {
	method, path  string
	status, bytes int
}

// pages are in order of popularity.
var pages = []page{
	{"GET", "/", 200, 5120},
	{"GET", "/app.js", 200, 48213},
	{"GET", "/style.css", 304, 0},
	{"GET", "/docs/start", 200, 12034},
	{"GET", "/search?q=wind+speed", 200, 2210},
	{"POST", "/login", 302, 138},
	{"GET", "/favicon.ico", 404, 153},
	{"GET", "/admin", 403, 146},
	{"POST", "/api/orders", 500, 87},
}

var agents = []string{"Mozilla/5.0 (X11; Linux x86_64)", "Mozilla/5.0 (Macintosh)", "curl/8.5.0"}

func main() {
	random := rand.New(rand.NewPCG(1, 2))
	popularity := rand.NewZipf(random, 1.3, 2, uint64(len(pages)-1))
	now := time.Date(2026, time.March, 1, 9, 0, 0, 0, time.UTC)
	for n := 1; n <= lines; n++ {
		now = now.Add(time.Duration(random.IntN(8)) * time.Second)
		p, size := pages[popularity.Uint64()], "-"
		if p.bytes > 0 {
			size = fmt.Sprint(p.bytes)
		}
		line := fmt.Sprintf(`192.0.2.%d - - [%s] "%s %s HTTP/1.1" %d %s "-" "%s"`, 1+random.IntN(60),
			now.Format("02/Jan/2006:15:04:05 -0700"), p.method, p.path, p.status, size, agents[random.IntN(len(agents))])
		if n == brokenLine {
			line = line[:len(line)-6]
		}
		fmt.Println(line)
	}
}
