//go:build long

package roles

import (
	"testing"

	"example.com/hoplog/sandbox/sandboxtest"
)

func TestLongEveryCallerOperationAndState(t *testing.T) { noneWrong(t, New(sandboxtest.Plain(t))) }
