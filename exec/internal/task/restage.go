package task

// restage gives a diverted emit its form back. One encoded row would otherwise have its whole batch encoded, and decoded again.
func (e Emit) restage() bool {
	s, out := e.stream, e.stream.task.Out
	if s.Restage == nil || e.direct != 0 || !s.Typed() {
		return false
	}
	defer out.SetTags(out.Tags())
	out.SetTags(e.Tags)
	return s.Restage(e.Encoded)
}
