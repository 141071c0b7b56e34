package round

// The input of the windows job. FlinkPeer.java has the same.
const (
	WindowKeys         = 10_000
	EventsAMillisecond = 100
)

// WindowKey returns the key of the nth event. Every WindowKeys events in a row have all keys.
func WindowKey(n int64) int64 { return n * 7919 % WindowKeys }

// StateKey returns the key of the nth update: each in turn, and from then on one at random.
func StateKey(n, keys int64) int64 {
	if n < keys {
		return n
	}
	mixed := uint64(n) * 0x9E3779B97F4A7C15
	mixed = (mixed ^ mixed>>32) * 0xD6E8FEB86659FD93
	return int64((mixed ^ mixed>>32) % uint64(keys))
}
