package supervisor

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus/durable"
	"github.com/gale/gale/transport"
)

// A log outlives the runs that wrote it, and what they printed themselves is concealed only when it is read.
// So their values are kept for as long as the log. The key is the node's own, since the cluster's may change.

const withheld = "(withheld: the topology's secrets are not known here)"

func (s *Supervisor) logSecretsDir() string { return filepath.Join(s.runDir(), "log-secrets") }
func (s *Supervisor) logKeyFile() string    { return filepath.Join(s.runDir(), "log-secrets.key") }

func (s *Supervisor) logKey() (transport.Token, error) {
	text, err := os.ReadFile(s.logKeyFile())
	if err != nil {
		return transport.Token{}, err
	}
	return transport.ParseToken(string(text))
}

// logSecrets returns the values of each run that has written to the log of that name.
func (s *Supervisor) logSecrets(name string) (all []map[string]string, err error) {
	sealed, err := os.ReadFile(filepath.Join(s.logSecretsDir(), name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	key, keyErr := s.logKey()
	if err := errors.Join(err, keyErr); err != nil {
		return nil, err
	}
	plain, err := key.Unseal(sealed, name)
	if err == nil {
		err = json.Unmarshal(plain, &all)
	}
	return all, err
}

// keepLogSecrets precedes a worker's start. A log whose earlier secrets are lost can never be shown, so it begins anew.
func (s *Supervisor) keepLogSecrets(log string, values map[string]string) error {
	s.sealing.Lock()
	defer s.sealing.Unlock()
	name := filepath.Base(log)
	all, lost := s.logSecrets(name)
	if lost != nil {
		if err := errors.Join(os.RemoveAll(log), os.RemoveAll(log+".1")); err != nil {
			return err
		}
	} else if len(values) == 0 || slices.ContainsFunc(all, func(kept map[string]string) bool { return maps.Equal(kept, values) }) {
		return nil
	}
	key, err := s.logKey()
	if err != nil {
		key = transport.NewToken()
		err = durable.WriteFile(s.logKeyFile(), []byte(key.Reveal()))
	}
	if err != nil {
		return err
	}
	plain, _ := json.Marshal(append(all, values)) // strings always encode
	return errors.Join(os.MkdirAll(s.logSecretsDir(), 0o700), durable.WriteFile(filepath.Join(s.logSecretsDir(), name), key.Seal(plain, name)))
}

// ConcealLog takes the secrets of every run that wrote to a log out of text that has been read from it.
func (s *Supervisor) ConcealLog(name, text string) string {
	if text == "" {
		return ""
	}
	all, err := s.logSecrets(name)
	if err != nil {
		return withheld
	}
	return conf.NewConcealer(all...).Replace(text)
}
