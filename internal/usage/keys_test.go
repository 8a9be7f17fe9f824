package usage

import "testing"

func TestOneSampleMakesNoKeyHot(t *testing.T) {
	var before, now sketch
	before.add(1, []byte("twice"), 64)
	now.add(1, []byte("twice"), 64)
	now.add(2, []byte("chance"), 256)
	now.add(3, []byte("exact"), 1)
	keys := merged(0, &before, &now)
	if len(keys) != 3 || !keys[0].IsChance() || keys[1].IsChance() || keys[2].IsChance() {
		t.Errorf("the keys are %+v", keys)
	}
}
