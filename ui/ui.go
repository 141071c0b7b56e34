// Package ui holds the pages of gale's UI. They have no data of their own: the browser gets that from the HTTP API.
package ui

import (
	"embed"
	"io/fs"
	"net/http"
	"path"
	"strings"
)

//go:embed index.html static signin
var files embed.FS

// SignInPath is the page that takes a code after its #. It and the files below it need no session.
const SignInPath = "/signin"

// policy lets a page run only these files, talk only to its node, and never turn text into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Public says whether a path is part of signing in.
func Public(path string) bool { return path == SignInPath || strings.HasPrefix(path, SignInPath+"/") }

// Has says whether a path is a page, or a file that pages load.
func Has(path string) bool {
	return path == "/" || strings.HasPrefix(path, "/topologies/") || strings.HasPrefix(path, "/nodes/") || strings.HasPrefix(path, "/static/")
}

// Serve answers a request for a path that is Public, or that the UI Has.
func Serve(w http.ResponseWriter, r *http.Request) {
	switch name := r.URL.Path; {
	case name == SignInPath:
		send(w, http.StatusOK, "signin/index.html")
	case Public(name), strings.HasPrefix(name, "/static/"):
		send(w, http.StatusOK, name[1:])
	default:
		send(w, http.StatusOK, "index.html")
	}
}

// Refuse tells a browser with no session how to sign in.
func Refuse(w http.ResponseWriter) { send(w, http.StatusUnauthorized, "signin/index.html") }

var types = map[string]string{".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml", ".txt": "text/plain"}

func send(w http.ResponseWriter, status int, name string) {
	content, err := fs.ReadFile(files, name)
	kind, served := types[path.Ext(name)]
	if err != nil || !served {
		http.Error(w, "the UI has no such file", http.StatusNotFound)
		return
	}
	header := w.Header()
	header.Set("Content-Type", kind+"; charset=utf-8")
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cache-Control", "no-cache")
	w.WriteHeader(status)
	_, _ = w.Write(content) // the browser has gone
}
