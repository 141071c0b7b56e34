package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// disk is a file system in an image file. What the system has only cached of it is not in the image.
type disk struct {
	inside      *namespace
	image, path string
}

func needLoopDevices(t *testing.T) {
	loops, denied := os.OpenFile("/dev/loop-control", os.O_RDWR, 0)
	if denied == nil {
		check(t, loops.Close())
	}
	if _, err := exec.LookPath("mkfs.ext4"); err != nil || denied != nil {
		lacks(t, "mkfs.ext4, and the right to mount a loop device")
	}
}

func mountDisk(t *testing.T, inside *namespace, path string) *disk {
	needLoopDevices(t)
	d := &disk{inside, filepath.Join(t.TempDir(), "image"), path}
	check(t, os.Mkdir(path, 0o700))
	inside.run("mkfs.ext4", "-q", "-E", "lazy_itable_init=0", d.image, "600M")
	d.mount()
	return d
}

// mount puts off the journal's own commits, so that little but what is synced reaches the image.
func (d *disk) mount() { d.inside.run("mount", "-o", "loop,commit=600", d.image, d.path) }

// losePower goes on from the image as it is now. Nothing may be writing.
func (d *disk) losePower() {
	before := d.image
	d.image += "+"
	d.inside.run("cp", "--sparse=always", before, d.image)
	d.inside.run("umount", "--lazy", d.path)
	d.mount()
}

func TestAPowerCutLosesNoCommitOfANode(t *testing.T) {
	t.Parallel()
	inside, c, n := newNamespace(t, "--mount"), newCounter(t), newNode(t)
	d := mountDisk(t, inside, n.dir)
	n.inside = inside
	n.start(nil)
	n.awaitReady()
	n.gale("submit", c.file, "-c", "topology.workers=1").ok()
	saved := 0
	for round := range 2 {
		var committed int
		unsynced := filepath.Join(n.dir, fmt.Sprint("unsynced", round))
		c.feed(100)
		c.awaitCounted(n, "counter", c.fed)
		n.gale("savepoint", "counter", fmt.Sprint("round", round)).ok()
		saved = c.fed
		appendTo(t, c.input, "bad\n")
		c.whileFed(func() {
			awaitRejected(n, "counter", round+1)
			inside.run("cp", c.file, unsynced)
			var err error
			committed, err = c.counted(n, "counter")
			check(t, err)
			n.crash()
		})
		d.losePower()
		inside.run("test", "!", "-s", unsynced)

		// With no input, nothing that was lost could be made again.
		check(t, os.Rename(c.input, c.input+".away"))
		n.start(nil)
		n.awaitReady()
		if lines, err := c.counted(n, "counter"); err != nil || lines < committed {
			t.Fatalf("%d lines had committed, and %d are left: %v", committed, lines, err)
		}
		expectRejected(n, "counter", round+1)
		check(t, os.Rename(c.input+".away", c.input))
	}
	c.awaitCounted(n, "counter", c.fed)
	c.awaitOutput(func(int) int { return 1 })
	n.gale("kill", "counter").ok()
	n.gale("rewind", "counter", "--to", "round1", "--allow-duplicates").ok()
	c.awaitCounted(n, "counter", saved)
}
