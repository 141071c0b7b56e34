package conf

import "testing"

func TestHeadlines(t *testing.T) {
	const frames = "\n  File \"a.py\", line 3, in <module>\n    f()\n"
	const traceback = pythonHeading + frames + "ValueError: no"
	for text, want := range map[string]string{
		"one line:":              "one line:",
		traceback + "\n":         "ValueError: no",
		traceback + "\nand more": "ValueError: no",
		pythonHeading + frames + "KeyError: 1\n\nThat led to another exception:\n\n" + traceback: "ValueError: no",
		"it failed on its last attempt: " + traceback:                                            "it failed on its last attempt: ValueError: no",
		"it failed: …" + frames + "ValueError: no":                                               "it failed: ValueError: no",
		"a.py ended, after this error:\n" + traceback:                                            "a.py ended, after this error: ValueError: no",
		"it failed: ValueError: no\n" + traceback:                                                "it failed: ValueError: no",
		"TypeError: no\n    at f (a.js:1:2)":                                                     "TypeError: no",
		"a.js ended, after printing:\nthrow x\n^\nError: no\n    at f (a.js:1:2)\nNode.js v22":   "a.js ended, after printing: Error: no",
		"it ended, after printing:\npanic: no\n\ngoroutine 1:\nmain.f()":                         "it ended, after printing: panic: no",
		"worker 1 crashed: exit status 2\ntime=1 msg=old\n" + traceback:                          "worker 1 crashed: exit status 2",
	} {
		if got := Headline(text); got != want {
			t.Errorf("%q has the headline %q, want %q", text, got, want)
		}
	}
}
