package schema

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/gale/gale/exec/connector/secure"
)

// Registry says how to reach a schema registry.
type Registry struct {
	// URL may have USER:PASSWORD@, for basic authentication.
	URL string
	TLS secure.TLS
}

// askTime bounds the requests for one schema and its references, so that a slow registry is an outage and no hang.
const askTime = 10 * time.Second

func (r Registry) locate() (*url.URL, error) {
	at, err := url.Parse(r.URL) // its error would show the password
	if err != nil || at.Scheme != "http" && at.Scheme != "https" || at.Host == "" || at.RawQuery+at.Fragment != "" || strings.Contains(at.Path, "@") {
		return nil, errors.New("registry must be a URL such as https://USER:PASSWORD@HOST:8081, with any / ? # or % in the password written as %2F, %3F, %23 or %25")
	} else if at.Scheme == "http" && r.TLS != (secure.TLS{}) {
		return nil, errors.New("a registry with TLS files needs an https:// URL")
	}
	return at, nil
}

// ask makes some requests on connections of their own, since they are rare.
func (r Registry) ask(ctx context.Context, requests func(context.Context, *sr.Client) error) error {
	at, err := r.locate()
	if err != nil {
		return err
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment}
	if transport.TLSClientConfig, err = r.TLS.Config(); err != nil {
		return err
	}
	defer transport.CloseIdleConnections()
	options := []sr.ClientOpt{sr.UserAgent("gale"), sr.HTTPClient(&http.Client{Transport: bounded{transport}})}
	if password, _ := at.User.Password(); at.User != nil {
		options, at.User = append(options, sr.BasicAuth(at.User.Username(), password)), nil
	}
	client, err := sr.NewClient(append(options, sr.URLs(at.String()))...)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, askTime)
	defer cancel()
	if err = requests(ctx, client); err == nil {
		return nil
	} else if answer, ok := errors.AsType[*sr.ResponseError](err); ok {
		answer.Raw = answer.Raw[:min(len(answer.Raw), 200)]
		return fmt.Errorf("the registry at %s answers %d %s: %w", at.Host, answer.StatusCode, http.StatusText(answer.StatusCode), err)
	}
	return fmt.Errorf("ask the registry at %s: %w", at.Host, err)
}

// bounded limits the size of answers. JSON's escapes make one several times as long as its schema.
type bounded struct{ http.RoundTripper }

func (b bounded) RoundTrip(request *http.Request) (*http.Response, error) {
	answer, err := b.RoundTripper.RoundTrip(request)
	if err == nil {
		answer.Body = http.MaxBytesReader(nil, answer.Body, 8*MaxDocument)
	}
	return answer, err
}

// unusable is an error that lies in a schema, so that asking again would not help.
type unusable struct{ error }

// lacks reports whether the registry itself has said that it lacks something. A bare 404 is from some other server.
func lacks(err error) bool {
	answer, ok := errors.AsType[*sr.ResponseError](err)
	return ok && slices.Contains([]int{sr.ErrSubjectNotFound.Code, sr.ErrVersionNotFound.Code, sr.ErrSchemaNotFound.Code}, answer.ErrorCode)
}

// compile fetches all that a schema refers to.
func compile(ctx context.Context, client *sr.Client, language Language, top sr.Schema) (Schema, error) {
	if top.Schema == "" {
		return nil, errors.New("its answer has no schema")
	} else if top.Type.String() != language.Name() {
		return nil, unusable{fmt.Errorf("the schema is of type %s, not %s", top.Type, language.Name())}
	}
	var documents []Document
	seen := map[string]bool{}
	var add func(name string, s sr.Schema) error
	add = func(name string, s sr.Schema) error {
		if seen[name] = true; len(seen) > MaxDocuments {
			return unusable{errTooMany}
		} else if len(s.Schema) > MaxDocument {
			return unusable{fmt.Errorf("the schema is larger than the limit of %d MiB", MaxDocument>>20)}
		}
		for _, reference := range s.References {
			if seen[reference.Name] {
				continue
			}
			referred, err := client.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), reference.Subject, reference.Version)
			if err == nil {
				err = add(reference.Name, referred.Schema)
			}
			if err != nil {
				return err
			}
		}
		documents = append(documents, Document{Name: name, Text: s.Schema})
		return nil
	}
	if err := add("(registered)", top); err != nil {
		return nil, err
	}
	compiled, err := language.Compile(documents)
	if err != nil {
		return nil, unusable{err}
	}
	return compiled, nil
}

// register returns the id of the last document under a subject. The others are under their own names.
// It looks before it adds, so that a user who may only read can write by a schema that is registered already.
func register(ctx context.Context, client *sr.Client, language Language, subject string, documents []Document) (id int, _ error) {
	versions := map[string]int{}
	for i, d := range documents {
		s, under := sr.Schema{Schema: d.Text}, d.Name
		if i == len(documents)-1 {
			under = subject
		}
		if err := s.Type.UnmarshalText([]byte(language.Name())); err != nil {
			return 0, err
		}
		for _, name := range d.Refers {
			s.References = append(s.References, sr.SchemaReference{Name: name, Subject: name, Version: versions[name]})
		}
		found, err := client.LookupSchema(ctx, under, s)
		if lacks(err) {
			if _, err = client.RegisterSchema(ctx, under, s, -1, -1); err == nil {
				found, err = client.LookupSchema(ctx, under, s)
			}
		}
		if err != nil {
			return 0, fmt.Errorf("register the schema under the subject %s: %w", under, err)
		}
		id, versions[d.Name] = found.ID, found.Version
	}
	return id, nil
}
