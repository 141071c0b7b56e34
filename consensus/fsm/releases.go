package fsm

import "time"

// Release is something on a server, such as a replication slot, that is still to be given up. It outlasts a purge of its topology.
type Release struct {
	Topology  string `json:"topology"`
	Component string `json:"component"`
	Holds     string `json:"holds"`
	// Version has the code that can do it.
	Version Version   `json:"version"`
	Since   time.Time `json:"since"`
}

// Key is the same for all versions that hold the same thing.
func (r Release) Key() string { return r.Topology + "\x00" + r.Component + "\x00" + r.Holds }

// OweRelease records a Release, in place of any earlier one of the same thing.
type OweRelease struct{ Release }

func (c OweRelease) apply(s *State) error {
	s.Releases = with(s.Releases, c.Key(), c.Release)
	return nil
}

// EndRelease forgets the Release that began at a time.
type EndRelease struct {
	Key   string    `json:"key"`
	Since time.Time `json:"since"`
}

func (c EndRelease) apply(s *State) error {
	if s.Releases[c.Key].Since.Equal(c.Since) {
		s.Releases = without(s.Releases, c.Key)
	}
	return nil
}

// SealedVersions returns every version whose code and secrets are kept, in no order. One may come twice.
func (s *State) SealedVersions() (all []Version) {
	for _, versions := range s.Versions {
		all = append(all, versions...)
	}
	for _, r := range s.Releases {
		all = append(all, r.Version)
	}
	return all
}
