package gate

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestALingeringPlaceIsFreedOnce(t *testing.T) {
	for _, held := range []time.Duration{time.Second, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			among, p := newPlaces(1), &place{}
			if err := p.move(among, "a"); err != nil {
				t.Fatal(err)
			}
			leave := p.linger(time.Minute)
			p.leave()
			time.Sleep(held)
			if free := among.take("b", 1); free != (held > time.Minute) {
				t.Fatalf("after %s, free is %v", held, free)
			} else if free {
				among.release("b", 1)
			}
			if leave(); among.free != 1 {
				t.Errorf("after %s, %d places are free", held, among.free)
			}
		})
	}
}
