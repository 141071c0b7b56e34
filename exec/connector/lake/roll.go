package lake

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/gale/gale/exec/topology"
)

// filesAtOnce is how many files a task has open.
const filesAtOnce = 8

const markFormat = 1

// stagedLife is the least time for which a store keeps a staged file: a bucket's rules may end an upload after a day.
const stagedLife = 23 * time.Hour

// mark is the hidden file that says what one writer has written. A roll stages its files, saves the mark, and then publishes them.
// Saving the mark is the commit, which one writer wins. Whoever finds files pending publishes them, and a file is published only once,
// so a reader may move or delete it as soon as it appears.
type mark struct {
	Format int `json:"format"`
	// Number is the last transaction that has been written, and Before was that before the files that are pending.
	Number  uint64    `json:"number"`
	Before  uint64    `json:"before,omitempty"`
	Pending []Staged  `json:"pending,omitempty"`
	Staged  time.Time `json:"staged,omitzero"`
}

// writer writes the rolls of one run and part.
type writer struct {
	*sink
	id      string
	part    int
	mark    mark
	version string
}

func (s *sink) writerOf(txn topology.Transaction) *writer {
	return &writer{sink: s, id: fmt.Sprintf("%012x", xxh3.HashString(txn.Run+"/"+s.task.Component())>>16), part: txn.Part}
}

func (w *writer) markPath() string {
	return fmt.Sprintf("%s.gale-%s-%d", w.template.root, w.id, w.part)
}

// fileName is the same when a roll is repeated, which begins with the same transaction.
func (w *writer) fileName(name string, widenings int, first uint64, index int) string {
	if widenings > 0 {
		name += fmt.Sprintf("--%03d", max(1000-widenings, 0))
	}
	return fmt.Sprintf("%s-%010d-%d-%04d-%s%s", name, first, w.part, index, w.id, w.template.extension)
}

func (s *sink) Roll(outputs []topology.Prepared) error {
	s.rolling.Lock()
	defer s.rolling.Unlock()
	ctx, w := s.task.Context(), s.writerOf(outputs[0].Transaction)
	wasTidy := s.tidy[w.markPath()]
	delete(s.tidy, w.markPath())
	if err := w.write(ctx, outputs); err != nil {
		return err
	}
	var err error
	for tries := 0; !wasTidy && (tries == 0 || err != nil && tries < 3); tries++ {
		err = w.discardLeftovers(ctx)
	}
	if err != nil && !s.warned && ctx.Err() == nil { // no reader sees them, so they hold nothing up
		s.warned = true
		s.task.Log().Warn("cannot remove the unfinished files that a failure may have left", "cause", err)
	}
	s.tidy[w.markPath()] = err == nil && s.Store == (disk{}) // elsewhere a request that was repeated may leave one
	return nil
}

func (w *writer) write(ctx context.Context, outputs []topology.Prepared) error {
	if err := w.loadMark(ctx); err != nil {
		return err
	}
	if err := w.publish(ctx); err != nil {
		return err
	}
	outputs = slices.DeleteFunc(slices.Clone(outputs), func(o topology.Prepared) bool { return o.Number <= w.mark.Number })
	if len(outputs) == 0 {
		return nil
	}
	staged, err := w.stage(ctx, outputs)
	if err != nil {
		w.abandon(ctx, staged)
		return err
	}
	if err := w.saveMark(ctx, mark{Number: outputs[len(outputs)-1].Number, Before: w.mark.Number, Pending: staged, Staged: time.Now().UTC()}); err != nil {
		return err
	}
	return w.publish(ctx)
}

func (w *writer) loadMark(ctx context.Context) error {
	data, version, err := w.Store.Load(ctx, w.markPath())
	if w.version = version; err != nil || version == "" {
		return err
	}
	if err := json.Unmarshal(data, &w.mark); err != nil || w.mark.Format != markFormat {
		return fmt.Errorf("%s is damaged, or is from a newer gale; without it, the last files may be written again", w.markPath())
	}
	return nil
}

func (w *writer) saveMark(ctx context.Context, m mark) (err error) {
	m.Format = markFormat
	data, _ := json.Marshal(m) // plain data cannot fail
	if w.version, err = w.Store.Save(ctx, w.markPath(), data, w.version); err != nil {
		return fmt.Errorf("save %s: %w", w.markPath(), err)
	}
	w.mark = m
	return nil
}

// publish takes a file that is gone for one that a reader has taken. If the store may have ended it instead, the roll is written again.
func (w *writer) publish(ctx context.Context) error {
	if len(w.mark.Pending) == 0 {
		return nil
	}
	var group errgroup.Group
	group.SetLimit(filesAtOnce)
	failed, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	for _, file := range w.mark.Pending {
		group.Go(func() error {
			if failed.Err() != nil {
				return nil
			}
			err := w.Store.Publish(ctx, w.template.root, file)
			if err != nil && !errors.Is(err, ErrGone) {
				fail(err)
			}
			return err
		})
	}
	gone := group.Wait() != nil
	if failed.Err() != nil {
		return context.Cause(failed)
	} else if gone && w.Store != (disk{}) && time.Since(w.mark.Staged) > stagedLife {
		return w.saveMark(ctx, mark{Number: w.mark.Before})
	}
	return w.saveMark(ctx, mark{Number: w.mark.Number})
}

// abandon removes files that no mark names, since on a full disk they would keep the next try from passing.
func (w *writer) abandon(ctx context.Context, files []Staged) {
	tickets := map[string]bool{}
	for _, file := range files {
		if file.Ticket != "" {
			tickets[file.Ticket] = true
		}
	}
	if len(tickets) > 0 {
		_ = w.Store.Discard(ctx, w.template.root, func(file Staged) bool { return tickets[file.Ticket] }) // they are leftovers otherwise
	}
}

// discardLeftovers removes the staged files of rolls that the mark has passed. No writer can commit those any more.
func (w *writer) discardLeftovers(ctx context.Context) error {
	own := regexp.MustCompile(fmt.Sprintf(`-(\d{10,})-%d-\d+-%s\.`, w.part, w.id))
	return w.Store.Discard(ctx, w.template.root, func(file Staged) bool {
		found := own.FindStringSubmatch(path.Base(file.Name))
		if found == nil {
			return false
		}
		first, err := strconv.ParseUint(found[1], 10, 64)
		return err == nil && first <= w.mark.Number
	})
}

func (w *writer) stage(ctx context.Context, outputs []topology.Prepared) ([]Staged, error) {
	all, err := readRoll(outputs)
	if err != nil {
		return nil, err
	}
	plan, err := w.plan(ctx, all)
	if err != nil {
		return nil, err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(filesAtOnce)
	var files []*Staged
	for _, name := range slices.Sorted(maps.Keys(all.chunks)) {
		for i, s := range split(all.chunks[name], w.RollSize, w.Format.Size) {
			file := &Staged{Name: w.fileName(name, plan.Widenings, outputs[0].Number, i)}
			files = append(files, file)
			group.Go(func() (err error) {
				if err = ctx.Err(); err == nil {
					*file, err = w.Store.Stage(ctx, w.template.root, file.Name, func(to io.Writer) error { return w.fill(ctx, to, plan, s.rows) })
				}
				return err
			})
		}
	}
	err = group.Wait()
	staged := make([]Staged, len(files))
	for i, file := range files {
		staged[i] = *file
	}
	return staged, err
}

// fill writes one file.
func (w *writer) fill(ctx context.Context, to io.Writer, plan Plan, rows Rows) (err error) {
	defer func() {
		if value := recover(); value != nil { // on this goroutine it would end the worker
			err = fmt.Errorf("panic: %v", value)
		}
	}()
	to = stoppable{ctx, to}
	if compress := compressors[path.Ext(w.template.extension)]; compress != nil {
		compressor := compress(to)
		return errors.Join(plan.Write(compressor, rows), compressor.Close())
	}
	return plan.Write(to, rows)
}

type stoppable struct {
	ctx context.Context
	io.Writer
}

func (s stoppable) Write(data []byte) (int, error) {
	if err := s.ctx.Err(); err != nil {
		return 0, err
	}
	return s.Writer.Write(data)
}

// plan agrees with every task and run that writes the same table to the same path, through a hidden file.
func (w *writer) plan(ctx context.Context, all roll) (Plan, error) {
	table := Table{Fields: union(w.table.Fields, all.fields), Types: w.table.Types}
	if _, isCSV := w.Format.(csv); isCSV || w.marks() {
		return w.Format.Plan(table, all.rows(), nil)
	}
	keptPath := fmt.Sprintf("%s.gale-%012x-columns", w.template.root, xxh3.HashString(fmt.Sprint(w.template.parts, w.table))>>16)
	for {
		kept, version, err := w.Store.Load(ctx, keptPath)
		if err != nil {
			return Plan{}, err
		}
		plan, err := w.Format.Plan(table, all.rows(), kept)
		if err != nil {
			return plan, fmt.Errorf("%s: %w", keptPath, err)
		}
		if plan.Keep != nil && !bytes.Equal(plan.Keep, kept) {
			_, err = w.Store.Save(ctx, keptPath, plan.Keep, version)
		}
		if err == nil && plan.Warning != "" {
			w.task.Log().Warn(plan.Warning)
			w.task.SetNote(plan.Warning)
		}
		if !errors.Is(err, ErrChanged) {
			return plan, err
		}
	}
}
