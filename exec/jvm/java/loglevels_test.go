package java

import (
	"strings"
	"testing"
	"time"
)

func TestLogLevelsEndAndAreChecked(t *testing.T) {
	now := time.Unix(100, 0)
	levels, err := ParseLogLevels("b=debug@101, a=WARN,gone=INFO@100,c=LOUD,d=INFO@soon", now)
	if levels.String() != "a=WARN,b=DEBUG@101" || err == nil || !strings.Contains(err.Error(), `"LOUD"`) {
		t.Fatalf("got %v and %v", levels, err)
	}
	if levels.Change("a", "", 0, now) != nil || levels.Change("ROOT", "off", 30, now) != nil || levels.String() != "ROOT=OFF@130,b=DEBUG@101" {
		t.Errorf("after the changes: %v", levels)
	}
	if levels.Change("x=OFF,y", "INFO", 0, now) == nil || levels.Change("x", "INFO", -1, now) == nil {
		t.Errorf("a mistake was taken: %v", levels)
	}
}
