package feed

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"time"
)

// Publisher is a reader that tells its server of positions, for the server's own tools.
// Publish runs beside Read, and gets only positions that no failure can take back.
type Publisher interface {
	Publish(ctx context.Context, positions map[string]string) error
}

const publishEvery, publishTime = time.Second, 3 * time.Second

type publication struct {
	Publisher
	log *slog.Logger
	// awaiting belongs to the spout's goroutine. It has the positions of each transaction that may yet be undone.
	awaiting []uncommitted
	failing  bool

	mu      sync.Mutex
	certain map[string]string
}

type uncommitted struct {
	number    uint64
	positions map[string]string
}

func (p *publication) await(number uint64, positions map[string]string) {
	p.awaiting = append(p.awaiting, uncommitted{number, positions})
}

func (p *publication) release(committed uint64) {
	for ; len(p.awaiting) > 0 && p.awaiting[0].number <= committed; p.awaiting = p.awaiting[1:] {
		p.mu.Lock()
		if p.certain == nil {
			p.certain = map[string]string{}
		}
		maps.Copy(p.certain, p.awaiting[0].positions)
		p.mu.Unlock()
	}
}

func (p *publication) run(ctx context.Context) {
	for Pause(ctx, publishEvery); ctx.Err() == nil; Pause(ctx, publishEvery) {
		p.flush(ctx)
	}
}

func (p *publication) flush(ctx context.Context) {
	p.mu.Lock()
	positions := maps.Clone(p.certain)
	p.mu.Unlock()
	if len(positions) == 0 {
		return
	}
	bounded, cancel := context.WithTimeout(ctx, publishTime)
	defer cancel()
	err := p.Publish(bounded, positions)
	if err != nil && !p.failing && ctx.Err() == nil {
		p.log.Warn("the consumer group is behind gale's own positions", "cause", err)
	}
	if p.failing = err != nil; !p.failing {
		p.mu.Lock()
		maps.DeleteFunc(p.certain, func(partition, position string) bool { return positions[partition] == position })
		p.mu.Unlock()
	}
}
