package model

import (
	"errors"
	"strings"
	"testing"
)

func TestAServersErrorTextIsCut(t *testing.T) {
	_, err := ask(t.Context(), (&script{replies: []string{"400 " + strings.Repeat("~", 2049)}}).client())
	if fault, ok := errors.AsType[*Error](err); !ok {
		t.Errorf("got %v", err)
	} else if kept := strings.Count(fault.Full(), "~"); kept != 2048 {
		t.Errorf("%d bytes are kept, want 2048", kept)
	}
}
