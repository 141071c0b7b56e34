//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// jvmWarmUp is long enough for the compiler to settle on two cores, in seconds.
const jvmWarmUp = 20

var mainClasses = map[string]string{"storm": "StormPeer", "flink": "FlinkPeer"}

// preparePeer fetches a peer's released packages and compiles our program against them, once.
func (b *bench) preparePeer(peer string) error {
	if peer == "" || b.classPaths[peer] != "" {
		return nil
	}
	source, listing, classes := filepath.Join("scripts/benchmarks", peer), b.path(peer+".classpath"), b.path(peer)
	if err := call(b.ctx, "mvn", "-q", "-B", "-f", source+"/pom.xml", "dependency:build-classpath", "-Dmdep.outputFile="+listing); err != nil {
		return err
	}
	jars, err := os.ReadFile(listing)
	sources := []string{"scripts/benchmarks/jvm/Round.java", filepath.Join(source, mainClasses[peer]+".java")}
	if err == nil && peer == "flink" {
		sources = append(sources, filepath.Join(source, "Nexmark.java"))
		err = errors.Join(os.RemoveAll(classes), os.CopyFS(filepath.Join(classes, "META-INF"), os.DirFS(filepath.Join(source, "META-INF"))))
	}
	if err == nil {
		err = call(b.ctx, "javac", append([]string{"-proc:none", "-cp", string(jars), "-d", classes}, sources...)...)
	}
	if err == nil {
		b.classPaths[peer] = classes + ":" + string(jars)
	}
	return err
}

// onJVM runs a job on a peer. Of two options that set one thing, the later wins.
func onJVM(name, peer, jobName string, options ...string) *contestant {
	return &contestant{name: name, peer: peer, settings: options, run: func(b *bench, t *trial) (sample, error) {
		corpus, answer, err := b.input(job{name: jobName})
		if err != nil {
			return sample{}, err
		}
		p, err := t.start(nil, "java", slices.Concat([]string{
			"-XX:+ExitOnOutOfMemoryError", "-cp", b.classPaths[peer], "-Djava.io.tmpdir=" + t.folder, "-Djob=" + jobName, "-Dcorpus=" + corpus, "-Dout=" + t.folder,
			fmt.Sprint("-Dwarm=", jvmWarmUp), fmt.Sprint("-Dmeasure=", b.seconds),
		}, options, b.jvmOptions, []string{mainClasses[peer]})...)
		if err == nil {
			err = t.await(p, "source.json", 1)
		}
		if err != nil {
			return sample{}, err
		}
		s, tallies, err := t.judge(answer, t.cpu(), t.folder)
		if err == nil && slices.Contains(options, "-Dtopology.workers=2") && tallies[0].Worker == tallies[1].Worker {
			err = errors.New("both counting tasks were in one worker")
		}
		return s, err
	}}
}

// storm takes its topology config as KEY=VALUE, without the keys' common start.
func storm(name, jobName, jvm, config string) *contestant {
	options := strings.Fields(jvm)
	for setting := range strings.FieldsSeq(config) {
		options = append(options, "-Dtopology."+setting)
	}
	return onJVM(name, "storm", jobName, options...)
}
