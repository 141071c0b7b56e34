package lake

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/gale/gale/exec/connector/internal/feed"
	"github.com/gale/gale/exec/internal/view"
	"github.com/gale/gale/exec/tuple"
)

const (
	// The patterns are listed this often, or less if that would take more than a tenth of the time.
	diskScanEvery, storeScanEvery = 250 * time.Millisecond, time.Second
	// mostQueued files are read after one listing, and then it is made again.
	mostQueued = 50_000
	// writingTime is how long a followed file on a disk may lack its end, and not change, before it is rejected.
	writingTime = time.Minute
	// forgetAfter is how long the position of a file that is gone is kept.
	forgetAfter = time.Hour
	// A batch ends at batchSteps or batchBytes.
	batchSteps, batchBytes = 1024, 256 << 10
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type stepKind uint8

const (
	emitStep stepKind = iota
	rejectStep
	// moveStep only moves a position, and forgetStep drops it. After startStep, the files of the first start have been passed over.
	moveStep
	forgetStep
	startStep
)

// step is one record, or one change of position.
type step struct {
	kind stepKind
	key  fileKey
	path string
	// after is the file's position once this step, and all before it, are acked. Joined means that there is none before the next.
	after   position
	joined  bool
	encoded string
	flaw    error
}

// batch is what a follower hands to its spout.
type batch struct {
	steps []step
	// behind names the files that have more to read at once. Unread is the bytes of those that wait.
	behind []string
	unread int64
	// err is why reading waits, and note is for `gale status`.
	err   error
	note  string
	ended bool
}

// follower lists and reads one task's files, on a goroutine of its own. Its positions are those of what it has handed on.
type follower struct {
	SpoutOptions
	follow bool
	// skipping means that the files of the first start are still to be passed over.
	skipping bool
	owns     func(group int) bool
	open     Opener
	read     positions
	hand     func(batch)

	batch
	bytes int
	row   tuple.Row
	arena tuple.Arena
	// goneAt has when each finished file was first missed.
	goneAt map[fileKey]time.Time
}

func (f *follower) run(ctx context.Context) {
	for ctx.Err() == nil {
		began := time.Now()
		queue, err := f.scan(ctx)
		pause := max(storeScanEvery, 10*time.Since(began))
		if f.Store == (disk{}) {
			pause = max(diskScanEvery, 10*time.Since(began))
		}
		again := false
		if err == nil {
			again, err = f.readAll(ctx, queue)
		}
		if f.behind, f.unread, f.err = nil, 0, err; err != nil || again {
			f.behind = []string{"unread"}
		}
		f.ended = !f.follow && f.behind == nil
		if f.flush(); f.ended {
			return
		} else if err != nil {
			feed.Pause(ctx, time.Second)
		} else if !again {
			feed.Pause(ctx, pause)
		}
	}
}

func (f *follower) flush() {
	f.hand(f.batch)
	f.steps, f.bytes = make([]step, 0, len(f.steps)), 0
}

func (f *follower) add(s step) {
	if f.steps, f.bytes = append(f.steps, s), f.bytes+len(s.encoded); !s.joined && (len(f.steps) >= batchSteps || f.bytes >= batchBytes) {
		f.flush()
	}
}

func (f *follower) move(key fileKey, to position) {
	f.read.set(key, to)
	f.add(step{kind: moveStep, key: key, after: to})
}

// report rejects the part of a file that cannot be read.
func (f *follower) report(key fileKey, path string, after position, flaw error) {
	f.read.set(key, after)
	f.add(step{kind: rejectStep, key: key, path: path, after: after, flaw: flaw})
}

// scan returns the files that have something to read, and deals with those that are gone.
func (f *follower) scan(ctx context.Context) (queue []File, _ error) {
	seen, matched := map[fileKey]bool{}, false
	for _, pattern := range f.Paths {
		err := f.Store.List(ctx, pattern, func(file File) error {
			key, version := keyOf(file), xxh3.HashString(file.Version)
			if matched = true; !f.owns(key.group()) || seen[key] {
				return nil
			}
			seen[key] = true
			if p, known := f.read.get(key); !known && f.skipping {
				f.move(key, position{version: version})
			} else if (p.version != version || p.unfinished != "") && len(queue) < mostQueued {
				queue = append(queue, file)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	if f.skipping {
		f.skipping = false
		f.add(step{kind: startStep})
	}
	if f.note = ""; !matched && f.follow {
		f.note = "waiting for a file to match " + strings.Join(f.Paths, " or ")
	}
	f.noteGone(seen)
	return queue, nil
}

func (f *follower) noteGone(seen map[fileKey]bool) {
	goneAt, now := map[fileKey]time.Time{}, time.Now()
	for _, files := range f.read {
		for key, p := range files {
			since, missed := f.goneAt[key]
			switch path := p.unfinished; {
			case seen[key]:
			case path != "":
				p.version, p.unfinished = 0, "" // so that it is read on if it comes back
				f.report(key, path, p, fmt.Errorf("%s was removed before it had been read beyond offset %d", path, p.Offset))
			case !missed:
				goneAt[key] = now
			case now.Sub(since) < forgetAfter:
				goneAt[key] = since
			default:
				f.read.forget(key)
				f.add(step{kind: forgetStep, key: key})
			}
		}
	}
	f.goneAt = goneAt
}

// readAll reads files in order, and waits out an outage at the one that it has come to. Only a file that it may not read is left for later.
func (f *follower) readAll(ctx context.Context, queue []File) (again bool, denied error) {
	for _, file := range queue {
		f.unread += file.Size
	}
	for i := 0; i < len(queue) && ctx.Err() == nil; {
		f.behind = []string{queue[i].Path, queue[len(queue)-1].Path}
		switch err := f.readFile(ctx, queue[i]); {
		case errors.Is(err, ErrChanged):
			again = again || !f.follow
		case errors.Is(err, fs.ErrPermission):
			denied = err
		case err != nil:
			f.err = err
			f.flush()
			feed.Pause(ctx, time.Second)
			continue
		}
		f.err, f.unread = nil, f.unread-queue[i].Size
		if i++; len(f.steps) > 0 {
			f.flush()
		}
	}
	return again || len(queue) == mostQueued, errors.Join(denied, ctx.Err())
}

// watched remembers a store's error, which a decoder would pass off as damage.
type watched struct {
	io.ReaderAt
	ctx context.Context
	err error
}

func (w *watched) ReadAt(buf []byte, offset int64) (n int, err error) {
	if w.err = errors.Join(w.err, w.ctx.Err()); w.err != nil {
		return 0, w.err
	}
	if n, err = w.ReaderAt.ReadAt(buf, offset); err != nil && err != io.EOF { // an error that only wraps it is no end
		w.err = err
	}
	return n, err
}

// readFile goes on from a file's position. Its error is the store's: damage is rejected.
func (f *follower) readFile(ctx context.Context, file File) error {
	file.MayGrow = f.follow && f.Store == (disk{}) && time.Since(file.Modified).Abs() < writingTime
	key, version := keyOf(file), xxh3.HashString(file.Version)
	at, known := f.read.get(key)
	if !known {
		at = position{version: version, unfinished: file.Path}
		f.read.set(key, at)
	}
	reader, err := f.Store.Open(ctx, file)
	if err != nil {
		return err
	}
	defer reader.Close()
	content := &watched{ReaderAt: reader, ctx: ctx}
	if err = f.resume(file, content, &at); err == nil {
		err = f.readRecords(file, content, &at)
	}
	switch {
	case content.err != nil:
		return content.err
	case file.MayGrow && errors.Is(err, ErrUnfinished):
		if !known {
			f.read.forget(key)
		}
	case errors.Is(err, io.EOF):
		at.version, at.unfinished = version, ""
		f.move(key, at)
	default:
		at.version, at.unfinished = version, ""
		f.report(key, file.Path, at, fmt.Errorf("%s cannot be read beyond offset %d: %w", file.Path, at.Offset, err))
	}
	return nil
}

// resume carries a position over to a new version that begins with the same records. Any other is read from its start.
func (f *follower) resume(file File, content *watched, at *position) error {
	was, now := *at, position{version: xxh3.HashString(file.Version), unfinished: file.Path}
	if was.version != now.version && was.Offset > 0 {
		scanner, err := f.open(file, content, Place{})
		for err == nil && now.Offset < was.Offset {
			var r Record
			if r, err = scanner.Next(f.row.Reset()); err == nil {
				now.advance(r)
			}
		}
		if content.err != nil || errors.Is(err, ErrUnfinished) {
			return errors.Join(content.err, err)
		} else if err != nil || now.sum != was.sum {
			now.Place, now.sum = Place{}, 0
		}
		if now.Offset == 0 && was.unfinished != "" {
			f.report(keyOf(file), file.Path, now, fmt.Errorf("%s was overwritten before it had been read beyond offset %d", file.Path, was.Offset))
		}
	} else if was.version == now.version {
		now.Place, now.sum = was.Place, was.sum
	}
	*at = now
	return nil
}

func (p *position) advance(r Record) {
	if p.sum = crc32.Update(p.sum, castagnoli, view.Bytes(r.Content))*31 + 1; r.After.Offset > 0 { // so that empty records count
		p.Place = r.After
	}
}

// readRecords returns io.EOF at the end. Of records with no position between them, it hands on all or none.
func (f *follower) readRecords(file File, content *watched, at *position) error {
	key, next := keyOf(file), *at
	defer func() { f.read.set(key, *at) }()
	scanner, err := f.open(file, content, at.Place)
	var joined []step
	for err == nil {
		var r Record
		if r, err = scanner.Next(f.row.Reset()); err != nil || content.err != nil {
			break
		}
		encoded, unfit := f.row.Encoded()
		if unfit == nil && len(encoded) > tuple.MaxSize {
			unfit = tuple.ErrTooLarge
		}
		next.advance(r)
		s := step{key: key, path: file.Path, after: next, joined: r.After.Offset == 0, flaw: errors.Join(r.Flaw, unfit)}
		if s.flaw != nil {
			s.kind = rejectStep
		}
		if unfit == nil {
			s.encoded = f.arena.Keep(encoded)
		}
		if joined = append(joined, s); !s.joined {
			for _, s := range joined {
				f.add(s)
			}
			*at, joined, f.err = next, joined[:0], nil
		}
	}
	return err
}
