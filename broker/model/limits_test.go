package model

import (
	"errors"
	"fmt"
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

func TestModelsAreBounded(t *testing.T) {
	var specs []string
	for i := range 33 {
		specs = append(specs, fmt.Sprintf("m%d=http://127.0.0.1:%d/v1", i, 1000+i))
	}
	var keys Keys
	if _, err := keys.Upstreams(specs[:32]); err != nil {
		t.Error(err)
	}
	if _, err := keys.Upstreams(specs); err == nil || !strings.Contains(err.Error(), "at most 32") {
		t.Errorf("got %v", err)
	}
}
