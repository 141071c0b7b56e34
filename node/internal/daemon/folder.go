package daemon

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/gale/gale/consensus/durable"
	"github.com/gale/gale/node/internal/datadir"
	"github.com/gale/gale/transport"
)

// folderFormat is the version of the data folder's layout.
const folderFormat = 1

const (
	identityFile = datadir.NodeFile
	raftDir      = "raft"
)

// Identity is what a data folder says of its node.
type Identity struct {
	Format int    `json:"format"`
	Node   string `json:"node"`
	// Cluster and Token are stored together, once the node has founded or joined a cluster.
	Cluster string `json:"cluster,omitempty"`
	Token   string `json:"token,omitempty"`
	// OtherToken is trusted too while the token changes. Held has the fingerprints of all that it has held since the first change.
	OtherToken string   `json:"other_token,omitempty"`
	Held       []string `json:"held,omitempty"`
	// Former is the cluster that it left to follow a recovered one. It has forgotten its votes there, so it may never return.
	Former string `json:"former,omitempty"`
	// Address is where clients on this machine reach the node.
	Address string `json:"address"`
	// Advertise is where other nodes reach it.
	Advertise string `json:"advertise"`
	// Seeds is the --join list by which it joined.
	Seeds []string `json:"seeds,omitempty"`
	// Checksum covers the rest. One wrong letter in an id would make this another node.
	Checksum string `json:"checksum,omitempty"`
}

func (id Identity) checksum() string {
	id.Checksum = ""
	data, _ := json.Marshal(id) // plain data always encodes
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE(data))
}

// ReadIdentity reads a data folder, in use or not. If it holds no node, the error is fs.ErrNotExist.
func ReadIdentity(dir string) (id Identity, err error) {
	path := filepath.Join(dir, identityFile)
	data, err := os.ReadFile(path)
	if err != nil {
		return id, err
	}
	err = json.Unmarshal(data, &id)
	switch {
	case id.Format > folderFormat:
		return id, fmt.Errorf("the data folder %s has format %d and this gale knows %d: upgrade gale", dir, id.Format, folderFormat)
	case err != nil || id.Node == "" || id.Checksum != id.checksum():
		return id, fmt.Errorf("%s is damaged: restore it, or empty the folder to join as a new node", path)
	}
	return id, nil
}

// folder is a data folder that this process holds the lock of.
type folder struct {
	Identity
	dir  string
	lock *flock.Flock
}

func openFolder(dir string) (*folder, error) {
	lock, err := datadir.Node.Lock(dir)
	if err != nil {
		return nil, err
	}
	f := &folder{lock: lock}
	if f.dir, err = filepath.Abs(dir); err == nil {
		err = f.load()
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (f *folder) load() (err error) {
	f.Identity, err = ReadIdentity(f.dir)
	_, raftErr := os.Stat(f.path(raftDir))
	// A node that kept its id but forgot its votes, or the reverse, could elect a second leader.
	const advice = "restore it, or empty the folder to join as a new node"
	switch isNew := errors.Is(err, fs.ErrNotExist); {
	case isNew && raftErr == nil:
		return fmt.Errorf("the data folder %s has lost its %s: %s", f.dir, identityFile, advice)
	case isNew:
		f.Identity = Identity{Format: folderFormat, Node: transport.NewID()}
		return nil
	case err == nil && f.Cluster != "" && raftErr != nil:
		return fmt.Errorf("the data folder %s has lost its %s folder: %s", f.dir, raftDir, advice)
	}
	return err
}

func (f *folder) path(name string) string { return filepath.Join(f.dir, name) }

func (f *folder) save() error { return WriteIdentity(f.dir, f.Identity) }

// WriteIdentity leaves in a folder what ReadIdentity finds there.
func WriteIdentity(dir string, id Identity) error {
	id.Checksum = id.checksum()
	data, err := json.MarshalIndent(id, "", "  ")
	if err != nil {
		return err
	}
	return durable.WriteFile(filepath.Join(dir, identityFile), append(data, '\n'))
}

func (f *folder) Close() error { return f.lock.Close() }

// token returns the stored token, or the one given, or a new one for a node that founds a cluster alone.
func (f *folder) token(config Config) (transport.Token, error) {
	if config.Token == "" {
		switch {
		case f.Token != "":
			return transport.ParseToken(f.Token)
		case len(config.Join) > 0:
			return transport.Token{}, errors.New("--join needs the cluster's token: set GALE_TOKEN to what `gale token` prints on one of its nodes")
		}
		return transport.NewToken(), nil
	}
	token, err := transport.ParseToken(config.Token)
	if err != nil {
		return token, fmt.Errorf("GALE_TOKEN: %w", err)
	}
	if slices.Contains(f.Held, token.Fingerprint()) { // a service file may well lag behind a rotation
		return transport.ParseToken(f.Token)
	}
	if f.Token != "" && !token.Matches(f.Token) {
		return token, fmt.Errorf("GALE_TOKEN is not the token of the cluster that %s belongs to: unset it, or choose another --data-dir", f.dir)
	}
	return token, nil
}

// keys returns the keyring that the node starts with.
func (f *folder) keys(config Config) (*transport.Keyring, error) {
	issuer, err := f.token(config)
	if err != nil {
		return nil, err
	}
	if f.OtherToken == "" {
		return transport.NewKeyring(issuer)
	}
	other, err := transport.ParseToken(f.OtherToken)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.path(identityFile), err)
	}
	return transport.NewKeyring(issuer, other)
}

func (f *folder) saveKeys(keys *transport.Keyring) error {
	f.Token, f.OtherToken = keys.Issuer().Reveal(), ""
	for i, token := range keys.Tokens() {
		if i > 0 {
			f.OtherToken = token.Reveal()
		}
		if !slices.Contains(f.Held, token.Fingerprint()) {
			f.Held = append(f.Held, token.Fingerprint())
		}
	}
	return f.save()
}
