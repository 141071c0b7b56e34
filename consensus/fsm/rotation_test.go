package fsm

import "testing"

func TestARotationWaitsForEveryNodeAndEverySecret(t *testing.T) {
	h, rotate := inService(t), Rotate{From: "1", To: "2", Sealed: []byte("2")}
	expect := func(step RotationStep) {
		t.Helper()
		if h.Rotation.Step != step {
			t.Fatalf("the rotation is %+v, want step %d", h.Rotation, step)
		}
	}
	h.do(Register{Node{ID: "a"}}, Register{Node{ID: "b"}}, rotate, Confirm{"a", "2", TrustBoth}, Confirm{"a", "2", TrustBoth})
	expect(TrustBoth)
	h.refuses(Rotate{From: "1", To: "3"}, "already being changed")
	h.do(Confirm{"b", "2", TrustBoth}, rotate)
	h.refuses(Confirm{"a", "2", Reissue}, "still sealed")
	h.refuses(swap("new", "old"), "token changed")
	h.do(Reseal{Run: "old", SealedBy: "2"}, Confirm{"a", "2", Reissue}, Confirm{"b", "2", TrustBoth})
	expect(Reissue)
	h.do(Remove{Node: "b"}, Confirm{"a", "2", DropOld}, rotate)
	if expect(Rotated); h.Rotation.Sealed != nil {
		t.Error("the old token still opens the new one")
	}
	h.refuses(Rotate{From: "1", To: "3"}, "already being changed")
	h.do(Rotate{From: "2", To: "3"})
	expect(TrustBoth)
}
