package daemon

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/consensus"
	"github.com/gale/gale/consensus/fsm"
	"github.com/gale/gale/transport"
)

func (d *daemon) secrets(run fsm.Run) (fsm.Secrets, error) { return run.Secrets(d.endpoint.Keys()) }

func (d *daemon) authorityOf(run fsm.Run) (*transport.Authority, error) {
	secrets, err := d.secrets(run)
	if err != nil {
		return nil, err
	}
	token, err := transport.ParseToken(secrets.Authority)
	if err != nil {
		return nil, err
	}
	return transport.NewAuthority(token)
}

func (d *daemon) workerCredentials(run fsm.Run) (conf.Credentials, error) {
	authority, err := d.authorityOf(run)
	if err != nil {
		return conf.Credentials{}, err
	}
	return authority.WorkerCredentials(run.ID)
}

// followRotations carries out this node's part in each change of the token, until ctx ends. The state must be current.
func (d *daemon) followRotations(ctx context.Context, log *consensus.Log) {
	for {
		state, err := log.Await(ctx, func(s *fsm.State) bool { return s.Rotation.UnderWay() && !s.Rotation.Confirmed[d.folder.Node] })
		if err != nil {
			return
		}
		if err := d.rotate(ctx, log, state); ctx.Err() != nil {
			return
		} else if err != nil {
			d.logger.Warn("the change of token will be tried again", "error", err)
			time.Sleep(time.Second)
		}
	}
}

func (d *daemon) rotate(ctx context.Context, log *consensus.Log, state *fsm.State) error {
	r := state.Rotation
	keys, err := keysFor(r, d.endpoint.Keys())
	if err != nil {
		return err
	}
	if err := d.folder.saveKeys(keys); err != nil {
		return err
	}
	if err := d.endpoint.SetKeys(keys); err != nil {
		return err
	}
	for id := range state.Runs {
		run, running := log.State().Runs[id] // another node may have just done it
		if !running || r.Step != fsm.Reissue || run.SealedBy == r.To {
			continue
		}
		plain, err := keys.Unseal(run.Sealed, id)
		if err == nil {
			err = log.Propose(ctx, fsm.Reseal{Run: id, Sealed: keys.Issuer().Seal(plain, id), SealedBy: r.To})
		}
		if err != nil {
			return err
		}
	}
	if r.Step == fsm.Reissue {
		if err := errors.Join(resealVersions(ctx, log, keys, r.To), resealSecrets(ctx, log, keys, r.To)); err != nil {
			return err
		}
	}
	return log.Propose(ctx, fsm.Confirm{Node: d.folder.Node, To: r.To, Step: r.Step})
}

// resealVersions passes over a version that no key opens, as after a restore under another token, so that it holds nothing up.
func resealVersions(ctx context.Context, log *consensus.Log, keys *transport.Keyring, to string) error {
	for _, v := range log.State().SealedVersions() {
		plain, err := keys.Unseal(v.Sealed, v.Run)
		done := func(now fsm.Version) bool { return now.Run == v.Run && now.SealedBy == to }
		if err != nil || slices.ContainsFunc(log.State().SealedVersions(), done) { // another node may have just done it
			continue
		}
		if err := log.Propose(ctx, fsm.Reseal{Run: v.Run, Sealed: keys.Issuer().Seal(plain, v.Run), SealedBy: to}); err != nil {
			return err
		}
	}
	return nil
}

func resealSecrets(ctx context.Context, log *consensus.Log, keys *transport.Keyring, to string) error {
	for name := range log.State().Secrets {
		secret, exists := log.State().Secrets[name] // another node may have just done it
		if !exists || secret.SealedBy == to {
			continue
		}
		value, err := secret.Open(name, keys)
		if err == nil {
			err = log.Propose(ctx, fsm.ResealSecret{Name: name, Secret: fsm.SealSecret(name, value, secret.Time, keys.Issuer())})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// keysFor returns the keyring that a rotation's step calls for.
func keysFor(r fsm.Rotation, held *transport.Keyring) (*transport.Keyring, error) {
	tokens := held.Tokens()
	if !slices.ContainsFunc(tokens, func(t transport.Token) bool { return t.Fingerprint() == r.To }) {
		text, err := held.Unseal(r.Sealed, r.To)
		if err != nil {
			return nil, err
		}
		next, err := transport.ParseToken(string(text))
		if err != nil {
			return nil, err
		}
		tokens = []transport.Token{held.Issuer(), next}
	}
	if r.Step >= fsm.Reissue && tokens[0].Fingerprint() != r.To {
		slices.Reverse(tokens)
	}
	if r.Step >= fsm.DropOld {
		tokens = tokens[:1]
	}
	return transport.NewKeyring(tokens[0], tokens[1:]...)
}
