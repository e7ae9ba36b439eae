package reconcilers

import (
	"fmt"
	"runtime/debug"
	"testing"
	"testing/synctest"
	"time"
)

// runInBubble runs body with a fake clock, and returns a panic as an error. Unlike synctest.Test,
// it tolerates goroutines that never exit, which controllers start for their caches.
func runInBubble(t *testing.T, body func()) (err error) {
	hasReturned := false
	defer func() {
		if value := recover(); value != nil && !hasReturned {
			err = fmt.Errorf("a reconcile blocked forever: %v", value)
		}
	}()
	synctest.Test(t, func(*testing.T) {
		err, hasReturned = catchPanic(body), true
	})
	return err
}

func catchPanic(body func()) (err error) {
	defer func() {
		switch value := recover().(type) {
		case nil:
		case suiteError:
			err = value.error
		default:
			err = fmt.Errorf("panic outside of a reconcile: %v\n%s", value, debug.Stack())
		}
	}()
	body()
	return nil
}

// bubble runs functions in one long-lived synctest bubble, whose clock stops between them.
type bubble struct {
	bodies  chan func()
	results chan error
}

func startBubble(t *testing.T) bubble {
	b := bubble{make(chan func()), make(chan error, 1)}
	go func() {
		b.results <- runInBubble(t, func() {
			for body := range b.bodies {
				b.results <- catchPanic(body)
			}
		})
	}()
	return b
}

func (b bubble) run(body func()) {
	b.bodies <- body
	must(<-b.results)
}

func (b bubble) stop() { close(b.bodies) }

func sleepUntil(deadline time.Time) { time.Sleep(time.Until(deadline)) }
