package state

func preferHugePages([]byte) {}
