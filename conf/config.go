package conf

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Config is a flat map with dotted keys. Its values are those that JSON can hold.
type Config map[string]any

// The keys that gale itself reads. All others are passed on to components.
const (
	KeyWorkers        = "topology.workers"
	KeyTasks          = "topology.tasks"
	KeyMaxParallelism = "topology.max.task.parallelism"
	KeyAckers         = "topology.acker.executors"
	KeyGuarantee      = "topology.guarantee"
	KeyTimeout        = "topology.message.timeout.secs"
	KeyTimeouts       = "topology.enable.message.timeouts"
	KeyMaxPending     = "topology.max.spout.pending"
	KeyTick           = "topology.tick.tuple.freq.secs"
	KeyDebug          = "topology.debug"
	KeyMaxAttempts    = "topology.max.attempts"
	KeyStartupTime    = "topology.startup.time.secs"
	KeyStateCache     = "topology.state.cache.mb"
	KeyArchive        = "topology.state.archive.mb"
	KeySavepoints     = "topology.savepoint.interval.secs"
	KeyMaxRejected    = "topology.rejected.max.mb"
	KeyMaxLaps        = "topology.max.laps"
	KeyCycleMemory    = "topology.cycle.memory.mb"
	KeySyncPoll       = "task.synchronize.poll.freq.secs"
	KeyTaskHooks      = "topology.auto.task.hooks"
)

// Settings is what gale reads from a Config. A zero count or duration means unset.
type Settings struct {
	Workers        int
	Tasks          int
	MaxParallelism int
	Acking         bool
	Timeout        time.Duration
	TimeoutsOn     bool
	MaxPending     int
	Tick           time.Duration
	Debug          bool
	MaxAttempts    int
	StartupTime    time.Duration
	SyncPoll       time.Duration
	// Asked is the guarantee in the config, if any.
	Asked Guarantee
	// StateCache is the bytes of managed state that a worker keeps in memory.
	StateCache int
	// WorkerMemory is the bytes that a worker and its children may hold. Read it with Topology.WorkerMemory.
	WorkerMemory int
	// Archive is the bytes that each bolt keeps on disk of what it has emitted, so that it can revise that.
	Archive int
	// Savepoints is the time between automatic savepoints, or 0 for none.
	Savepoints time.Duration
	// MaxRejected is the bytes of rejected tuples that a cluster stores before the topology pauses.
	MaxRejected int
	// MaxLaps bounds how often a tuple's line goes round a cycle, and CycleMemory the bytes that a worker has on their way round one.
	MaxLaps, CycleMemory int
}

// With returns a new Config in which over's keys replace c's.
func (c Config) With(over Config) Config {
	merged := make(Config, len(c)+len(over))
	maps.Copy(merged, c)
	maps.Copy(merged, over)
	return merged
}

// settingKeys hold numbers and switches, so none is a secret.
var settingKeys = []string{KeyWorkers, KeyTasks, KeyMaxParallelism, KeyAckers, KeyGuarantee, KeyTimeout, KeyTimeouts, KeyMaxPending,
	KeyTick, KeyDebug, KeyMaxAttempts, KeyStartupTime, KeyStateCache, KeyArchive, KeySavepoints, KeyMaxRejected, KeyMaxLaps, KeyCycleMemory, KeySyncPoll, KeyCPU, KeyMemory,
	KeyWorkerMemory}

// SettingKeys lists the keys that Public keeps.
func SettingKeys() []string { return slices.Clone(settingKeys) }

// Public returns only gale's own settings.
func (c Config) Public() Config {
	public := Config{}
	for _, key := range settingKeys {
		if v, ok := c[key]; ok {
			public[key] = v
		}
	}
	return public
}

// String returns a value as text, or "" when the key is unset.
func (c Config) String(key string) string {
	switch v := c[key].(type) {
	case nil:
		return ""
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	default:
		return fmt.Sprint(v)
	}
}

// List returns the items of a list, or of text with commas between them.
func (c Config) List(key string) []string {
	switch v := c[key].(type) {
	case []string:
		return v
	case []any:
		items := make([]string, len(v))
		for i, item := range v {
			items[i] = fmt.Sprint(item)
		}
		return items
	default:
		return strings.FieldsFunc(c.String(key), func(r rune) bool { return r == ',' || r == ' ' })
	}
}

// Int returns a whole number, or fallback when the key is unset.
func (c Config) Int(key string, fallback int) (int, error) {
	return read(c, key, fallback, "a whole number", strconv.Atoi)
}

// Float returns a number, or fallback when the key is unset.
func (c Config) Float(key string, fallback float64) (float64, error) {
	return read(c, key, fallback, "a number", func(s string) (float64, error) { return strconv.ParseFloat(s, 64) })
}

// Bool returns true or false, or fallback when the key is unset.
func (c Config) Bool(key string, fallback bool) (bool, error) {
	return read(c, key, fallback, "true or false", strconv.ParseBool)
}

func read[T any](c Config, key string, fallback T, want string, parse func(string) (T, error)) (T, error) {
	if c[key] == nil {
		return fallback, nil
	}
	v, err := parse(strings.TrimSpace(c.String(key)))
	if err != nil {
		return fallback, c.wrong(key, want)
	}
	return v, nil
}

func (c Config) wrong(key, want string) error {
	return &Problem{Key: key, Message: fmt.Sprintf("%s is %q, but must be %s", key, c.String(key), want)}
}

// Settings reads gale's own keys. Where one is wrong it returns an error and uses the default.
func (c Config) Settings() (Settings, error) {
	r := settingsReader{config: c}
	s := Settings{
		Workers:        r.count(KeyWorkers, 0, 1, MaxWorkers),
		Tasks:          r.count(KeyTasks, 0, 1, MaxTasks),
		MaxParallelism: r.count(KeyMaxParallelism, 0, 1, math.MaxInt32),
		MaxPending:     r.count(KeyMaxPending, 0, 0, math.MaxInt32),
		Timeout:        r.timeout(),
		TimeoutsOn:     r.flag(KeyTimeouts, true),
		Tick:           r.seconds(KeyTick, 0, 0.001),
		Debug:          r.flag(KeyDebug, false),
		StateCache:     r.count(KeyStateCache, 128, 1, 1<<20) << 20,
		WorkerMemory:   r.count(KeyWorkerMemory, 0, 32, 1<<24) << 20,
		Archive:        r.count(KeyArchive, 1024, 1, 1<<30) << 20,
		Savepoints:     r.seconds(KeySavepoints, time.Hour, 0),
		MaxRejected:    r.count(KeyMaxRejected, 128, 1, 4096) << 20,
		MaxLaps:        r.count(KeyMaxLaps, 10_000, 1, math.MaxInt32),
		CycleMemory:    r.count(KeyCycleMemory, 256, 1, 1<<20) << 20,
		MaxAttempts:    r.count(KeyMaxAttempts, 5, 1, math.MaxInt32),
		SyncPoll:       r.seconds(KeySyncPoll, 10*time.Second, 0.01),
		StartupTime:    r.seconds(KeyStartupTime, 0, 0),
	}
	s.Asked, s.Acking = r.guarantee()
	if c[KeyStateCache] != nil && s.WorkerMemory > 0 && s.StateCache >= s.WorkerMemory {
		r.errs = append(r.errs, c.wrong(KeyStateCache, "less than "+KeyWorkerMemory))
	}
	return s, errors.Join(r.errs...)
}

type settingsReader struct {
	config Config
	errs   []error
}

func (r *settingsReader) count(key string, fallback, least, most int) int {
	n, err := r.config.Int(key, fallback)
	if err != nil || r.config[key] != nil && (n < least || n > most) {
		r.errs = append(r.errs, r.config.wrong(key, fmt.Sprintf("a whole number from %d to %d", least, most)))
		return fallback
	}
	return n
}

func (r *settingsReader) seconds(key string, fallback time.Duration, least float64) time.Duration {
	const year = 365 * 24 * 60 * 60
	if r.config[key] == nil {
		return fallback
	}
	secs, err := r.config.Float(key, 0)
	if inRange := secs >= least && secs <= year; err != nil || !inRange {
		r.errs = append(r.errs, r.config.wrong(key, fmt.Sprintf("a number of seconds, from %v up to a year", least)))
		return fallback
	}
	return time.Duration(secs * float64(time.Second))
}

func (r *settingsReader) timeout() time.Duration { return r.seconds(KeyTimeout, 30*time.Second, 0.001) }

func (r *settingsReader) flag(key string, fallback bool) bool {
	b, err := r.config.Bool(key, fallback)
	r.errs = append(r.errs, err)
	return b
}

func (r *settingsReader) guarantee() (asked Guarantee, acking bool) {
	ackers := r.count(KeyAckers, 1, 0, math.MaxInt32)
	asked = Guarantee(strings.ReplaceAll(strings.ToLower(r.config.String(KeyGuarantee)), "_", "-"))
	switch asked {
	case "":
		return asked, ackers > 0
	case AtMostOnce, ExactlyOnce:
	case AtLeastOnce:
		if ackers == 0 {
			r.errs = append(r.errs, r.config.wrong(KeyAckers, "above 0 for a guarantee of at-least-once"))
		}
	default:
		r.errs = append(r.errs, r.config.wrong(KeyGuarantee, "exactly-once, at-least-once or at-most-once"))
		return "", true
	}
	return asked, asked != AtMostOnce
}

// Settings returns the topology's settings. Validate reports any that are wrong.
func (t *Topology) Settings() Settings {
	s, _ := t.Config.Settings()
	return s
}

// Timeout is that of Settings, at a small part of the cost.
func (t *Topology) Timeout() time.Duration { return (&settingsReader{config: t.Config}).timeout() }

// SettingsOf returns a component's settings. Workers, acking and time-outs belong to the whole topology.
func (t *Topology) SettingsOf(c *Component) Settings {
	whole := t.Settings()
	s, _ := t.Config.With(c.Config).Settings()
	s.Workers, s.Acking, s.Timeout, s.TimeoutsOn = whole.Workers, whole.Acking, whole.Timeout, whole.TimeoutsOn
	return s
}
