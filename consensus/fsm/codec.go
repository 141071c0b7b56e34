package fsm

import (
	"encoding/json"
	"fmt"
	"io"
	"reflect"
)

// Format is the version of log entries and snapshots.
const Format = 1

// MaxCommand is the largest log entry, in bytes. Larger ones would hold up Raft's heartbeats.
const MaxCommand = 512 << 10

// maxMove is the limit on a run's later placements, which are rare. The first met MaxCommand, but each executor
// that has to wait adds its reason, and a run that could not be placed anew would stay on a dead node.
const maxMove = 8 * MaxCommand

// kinds gives each command its name in the log. A name is never changed or reused.
var kinds = map[string]reflect.Type{
	"register":       reflect.TypeFor[Register](),
	"drain":          reflect.TypeFor[Drain](),
	"remove":         reflect.TypeFor[Remove](),
	"restore":        reflect.TypeFor[Restore](),
	"rotate":         reflect.TypeFor[Rotate](),
	"confirm":        reflect.TypeFor[Confirm](),
	"reseal":         reflect.TypeFor[Reseal](),
	"submit":         reflect.TypeFor[Submit](),
	"assign":         reflect.TypeFor[Assign](),
	"settle":         reflect.TypeFor[Settle](),
	"announce":       reflect.TypeFor[Announce](),
	"activate":       reflect.TypeFor[Activate](),
	"set-active":     reflect.TypeFor[SetActive](),
	"reset-knob":     reflect.TypeFor[ResetKnob](),
	"set-knob":       reflect.TypeFor[SetKnob](),
	"swap":           reflect.TypeFor[Swap](),
	"setback":        reflect.TypeFor[FailRenewal](),
	"pass-trial":     reflect.TypeFor[PassTrial](),
	"fail-trial":     reflect.TypeFor[FailTrial](),
	"abandon":        reflect.TypeFor[Abandon](),
	"kill":           reflect.TypeFor[Kill](),
	"stop":           reflect.TypeFor[Stop](),
	"end":            reflect.TypeFor[End](),
	"purge":          reflect.TypeFor[Purge](),
	"owe-release":    reflect.TypeFor[OweRelease](),
	"end-release":    reflect.TypeFor[EndRelease](),
	"commit":         reflect.TypeFor[Commit](),
	"roll-back":      reflect.TypeFor[RollBack](),
	"place":          reflect.TypeFor[Place](),
	"joined":         reflect.TypeFor[Joined](),
	"disown":         reflect.TypeFor[Disown](),
	"save-positions": reflect.TypeFor[SavePositions](),
	"write":          reflect.TypeFor[Write](),
	"drop-rejected":  reflect.TypeFor[DropRejected](),

	"set-secret":    reflect.TypeFor[SetSecret](),
	"delete-secret": reflect.TypeFor[DeleteSecret](),
	"reseal-secret": reflect.TypeFor[ResealSecret](),
	"add-token":     reflect.TypeFor[AddToken](),
	"revoke-token":  reflect.TypeFor[RevokeToken](),

	"begin-savepoint":  reflect.TypeFor[BeginSavepoint](),
	"finish-savepoint": reflect.TypeFor[FinishSavepoint](),
	"hold-savepoint":   reflect.TypeFor[HoldSavepoint](),
	"lose-savepoint":   reflect.TypeFor[LoseSavepoint](),
	"delete-savepoint": reflect.TypeFor[DeleteSavepoint](),
	"rewind":           reflect.TypeFor[Rewind](),
}

// envelope wraps a log entry or a snapshot, so that its format is known before its body is read.
type envelope[T any] struct {
	Format int    `json:"format"`
	Kind   string `json:"kind,omitempty"`
	Body   T      `json:"body"`
}

// Encode turns a command into a log entry.
func Encode(command Command) ([]byte, error) {
	for kind, commandType := range kinds {
		if commandType != reflect.TypeOf(command) {
			continue
		}
		entry, err := json.Marshal(envelope[Command]{Format: Format, Kind: kind, Body: command})
		limit := MaxCommand
		if assign, ok := command.(Assign); ok && assign.Replaces > 0 {
			limit = maxMove
		}
		if len(entry) > limit {
			return nil, refuse("the %s takes %d bytes, more than the cluster's limit of %d", kind, len(entry), limit)
		}
		return entry, err
	}
	return nil, fmt.Errorf("%T has no name in the log", command)
}

// Decode reverses Encode.
func Decode(entry []byte) (Command, error) {
	e, err := unwrap(entry, "log entry")
	if err != nil {
		return nil, err
	}
	commandType, known := kinds[e.Kind]
	if !known {
		return nil, fmt.Errorf("the Raft log has a %q command, which this gale does not know: upgrade gale", e.Kind)
	}
	command := reflect.New(commandType)
	if err := json.Unmarshal(e.Body, command.Interface()); err != nil {
		return nil, fmt.Errorf("read a %q command: %w", e.Kind, err)
	}
	return command.Elem().Interface().(Command), nil
}

// WriteSnapshot writes the whole state.
func (s *State) WriteSnapshot(w io.Writer) error {
	return json.NewEncoder(w).Encode(envelope[*State]{Format: Format, Body: s})
}

// ReadSnapshot reverses WriteSnapshot.
func ReadSnapshot(r io.Reader) (*State, error) {
	data, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	e, err := unwrap(data, "snapshot")
	if err != nil {
		return nil, err
	}
	state := new(State)
	return state, json.Unmarshal(e.Body, state)
}

func unwrap(data []byte, what string) (e envelope[json.RawMessage], err error) {
	if err := json.Unmarshal(data, &e); err != nil {
		return e, fmt.Errorf("read a Raft %s: %w", what, err)
	}
	if e.Format != Format {
		return e, fmt.Errorf("a Raft %s has format %d and this gale knows %d: upgrade gale", what, e.Format, Format)
	}
	return e, nil
}
