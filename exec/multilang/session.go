package multilang

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/exec/multilang/child"
	"github.com/gale/gale/exec/multilang/wire"
	"github.com/gale/gale/exec/topology"
)

const (
	// leastPatience is Storm's time-out for a silent child.
	leastPatience = 30 * time.Second
	forever       = 100 * 365 * 24 * time.Hour
	// stopGrace is how long a stopping task waits for an answer.
	stopGrace  = 2 * time.Second
	maxMetrics = 32
	// maxMetricText bounds a metric's name and its value, in bytes.
	maxMetricText = 128
)

// session is the part of the protocol that spouts and bolts share. It belongs to the task's goroutine.
type session struct {
	*pipes
	task    *topology.Task
	relay   *topology.Relay
	program string
	// patience is how long a child that owes an answer may be silent, which it has been since heard.
	patience time.Duration
	heard    time.Time
	timer    *time.Timer

	// message is the latest, and unread the frames after it. Outgoing gathers until send.
	message  wire.Message
	unread   string
	outgoing []byte
	// early means that message came during Open, when it could not be handled. The next poll stays at it.
	early bool
	// pipelines, keepsState, readsEntries and sortsIndexes are what the child said of itself, and waits that its latest emit asked for task ids.
	pipelines, keepsState, readsEntries, sortsIndexes, waits bool
	encoder                                                  wire.Encoder
	// reported is the child's latest error. Syncs counts those since, and survived means that the child went on after it.
	reported error
	syncs    int
	survived bool
	// over says why the child cannot go on.
	over    error
	metrics map[string]string
}

// start starts the child and shakes hands. After an error nothing is left to close.
func (s *session) start(task *topology.Task, command Command) (err error) {
	s.task, s.relay, s.metrics, s.timer = task, task.Relay(), map[string]string{}, time.NewTimer(forever)
	if s.patience, err = patienceOf(task); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "gale-child-")
	if err != nil {
		return err
	}
	prepared, err := command.prepare(task, scratch)
	if err == nil {
		s.outgoing, err = handshake(task, filepath.Join(scratch, pidFolder))
	}
	if err == nil {
		s.pipes, err = startPipes(prepared, &child.Printed{Log: task.Log()}, task.Wake)
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(scratch))
	}
	s.program = strings.Join(command.Args[:min(2, len(command.Args))], " ")
	s.send()
	if s.awaitStart() && s.message.Command != wire.Hello {
		s.end(fmt.Errorf("it answered the handshake with the command %q, and not with its pid", s.message.Command))
	}
	s.pipelines, s.keepsState, s.encoder.Decimals = s.message.Pipelines, s.message.KeepsState, s.message.Decimals
	s.readsEntries, s.sortsIndexes = s.message.ReadsEntries, s.message.SortsIndexes
	return s.over
}

func patienceOf(task *topology.Task) (time.Duration, error) {
	fallback := forever
	if settings := task.Topology().Settings(); settings.TimeoutsOn {
		fallback = max(leastPatience, 2*settings.Timeout)
	}
	seconds, err := task.Config().Float(KeyTimeout, fallback.Seconds())
	if positive := seconds > 0; err == nil && !positive {
		err = fmt.Errorf("%s is %v, but must be above 0", KeyTimeout, seconds)
	}
	return time.Duration(min(seconds, forever.Seconds()) * float64(time.Second)), err
}

func (s *session) send() {
	if len(s.outgoing) > 0 && s.over == nil && !s.write(s.outgoing) {
		s.end(errors.New("it does not read its input"))
	}
	s.outgoing = s.outgoing[:0]
}

// poll moves to the next message that is not common to spouts and bolts, if one has come.
func (s *session) poll() bool {
	if s.early {
		s.early = false
		return true
	}
	for s.over == nil {
		if s.unread == "" {
			select {
			case frames, open := <-s.frames:
				s.take(frames, open)
				continue
			default:
				return false
			}
		}
		var frame string
		frame, s.unread = wire.Cut(s.unread)
		stray, err := s.message.Parse(frame)
		if stray != "" {
			s.printed.Text("stdout", stray)
		}
		if err != nil {
			s.end(err)
		} else if !s.handleCommon() {
			return true
		}
	}
	return false
}

func (s *session) take(frames string, open bool) {
	if s.unread, s.heard = frames, time.Now(); !open {
		s.end(s.readErr)
	}
}

// awaitStart is await for a child that is starting, which takes time even if its answers are quick.
func (s *session) awaitStart() bool { return s.await(max(s.patience, leastPatience)) }

// await is poll that waits. After false, the session is over.
func (s *session) await(patience time.Duration) bool {
	stopping := s.task.Context().Done()
	for !s.poll() && s.over == nil {
		s.send()
		s.timer.Reset(patience)
		select {
		case frames, open := <-s.frames:
			s.take(frames, open)
		case <-stopping:
			stopping, patience = nil, stopGrace
		case <-s.timer.C:
			s.end(silence(patience))
		}
	}
	return s.over == nil
}

func silence(patience time.Duration) error {
	return fmt.Errorf("it owed an answer and said nothing for %s; if it needs longer, raise %s", patience, KeyTimeout)
}

// end stops the child, and words why. With no cause, it had ended by itself.
func (s *session) end(cause error) {
	exit := cmp.Or(s.stop(), errors.New("exit status 0"))
	if s.over = fmt.Errorf("%s ended with %w", s.program, exit); cause != nil {
		s.over = fmt.Errorf("%s was stopped: %w", s.program, cause)
	}
	if s.reported != nil && !s.survived {
		s.over = fmt.Errorf("%w, after this error:\n%w", s.over, s.reported)
	} else if tail := s.printed.Tail(); tail != "" {
		s.over = fmt.Errorf("%w, after printing:\n%s", s.over, tail)
	}
}

// Close ends the child.
func (s *session) Close() error {
	_ = s.stop() // it is being killed, so how it ends says nothing
	return nil
}

// pystormComplaint is what pystorm logs before it answers a ping.
const pystormComplaint = "Received invalid command from Storm"

var logLevels = map[string]slog.Level{"0": slog.LevelDebug, "1": slog.LevelDebug, "3": slog.LevelWarn, "4": slog.LevelError}

func (s *session) handleCommon() bool {
	switch m := &s.message; m.Command {
	case "":
	case "log":
		if strings.Contains(m.Text, pystormComplaint) && strings.Contains(m.Text, "'ping'") {
			break
		}
		s.task.Log().Log(s.task.Context(), logLevels[m.Level], m.Text)
		if logLevels[m.Level] == slog.LevelError { // which is all that pystorm says of some crashes
			s.printed.Keep(m.Text)
		}
	case "error":
		s.reported, s.syncs, s.survived = errorOf(m.Text), 0, false
		s.relay.NoteError(s.reported)
	case "metrics":
		s.noteMetric(brief(m.Text), brief(m.Params))
	case "sync":
		s.syncs++
		s.survived = s.survived || s.syncs > 1 // pystorm sends one with each error, even its last
		return false
	case "fail":
		s.survived = s.survived || s.pipelines // gale's adapters fail an input only for an error that they outlive
		return false
	default:
		return false
	}
	return true
}

// errorOf keeps the end of a child's long error, and the line that says what went wrong.
func errorOf(text string) error {
	tail, headline := child.TailOf(text), child.TailOf(conf.Headline(text))
	if conf.HasStack(text) && !strings.Contains(tail, headline) && len(tail) < len(strings.TrimSpace(text)) {
		tail = headline + "\n" + tail
	}
	return errors.New(strings.Clone(tail))
}

// brief leaves long text out whole, since the start of a secret would not be known for one.
func brief(text string) string {
	if len(text) > maxMetricText {
		return fmt.Sprintf("(%d bytes)", len(text))
	}
	return strings.Clone(text)
}

// noteMetric shows the latest value of each metric as the task's note, and a number as a gauge too.
func (s *session) noteMetric(name, value string) {
	if old, known := s.metrics[name]; known && old == value || !known && len(s.metrics) == maxMetrics {
		return
	}
	s.metrics[name] = value
	if number, err := strconv.ParseFloat(value, 64); err == nil {
		s.task.Gauge(name).Set(number)
	}
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(s.metrics)) {
		pairs = append(pairs, name+"="+s.metrics[name])
	}
	s.task.SetNote(strings.Join(pairs, " "))
}

// emission returns the tuple of the latest message, which is an emit.
func (s *session) emission() topology.Emission {
	m := &s.message
	e := topology.Emission{Stream: m.Stream, Task: m.Task, Row: &m.Row, Err: m.Unfit}
	if m.Unfit != nil {
		stream := s.task.Topology().Component(s.task.Component()).Stream(m.Stream)
		if stream != nil && m.UnfitAt >= 0 && m.UnfitAt < len(stream.Fields) {
			e.Err = fmt.Errorf("field %q: %w", stream.Fields[m.UnfitAt], m.Unfit)
		}
	}
	return e
}

// answerEmit tells the child where its tuple went, if it asked.
func (s *session) answerEmit() {
	if s.waits = s.message.NeedTaskIDs; s.waits {
		s.outgoing = wire.AppendTaskIDs(s.outgoing, s.relay.SentTo())
	}
}
