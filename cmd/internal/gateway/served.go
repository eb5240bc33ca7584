package gateway

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"

	"example.com/hoplog/log/record"
)

// servedFolder has a file for each token, with one entry for each model call that it has made.
const servedFolder = "served"

// A servedCall is what the gateway remembers of a call, to sign for it later. It has a fixed
// size, so a call's number gives its place in the file.
type servedCall struct {
	// Count is the number of counted calls, up to and including this one.
	Count          uint64
	Counted, Ended bool
	Request, Reply record.Hash
	API            [14]byte
	Model          [104]byte
}

var servedSize = int64(binary.Size(servedCall{}))

// servedCalls is the file of one token. It is written without a sync, so it
// outlasts a kill but not a power cut. It is safe for concurrent use.
type servedCalls struct {
	file *os.File

	mu          sync.Mutex
	last, count uint64 // the number of the last call, and its Count
}

func openServed(path string) (*servedCalls, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	s := &servedCalls{file: file}
	size, err := file.Seek(0, io.SeekEnd)
	s.last = uint64(size / servedSize)
	if err == nil && s.last > 0 {
		var call servedCall
		call, err = s.read(s.last)
		s.count = call.Count
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return s, nil
}

// begin numbers a call, from 1, and counts it before any of its reply is sent.
func (s *servedCalls) begin(counted bool) (uint64, servedCall, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	call := servedCall{Count: s.count, Counted: counted}
	if counted {
		call.Count++
	}
	if err := s.write(s.last+1, call); err != nil {
		return 0, call, err
	}
	s.last++
	s.count = call.Count
	return s.last, call, nil
}

func (s *servedCalls) end(number uint64, call servedCall) error {
	call.Ended = true
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.write(number, call)
}

func (s *servedCalls) write(number uint64, call servedCall) error {
	return binary.Write(io.NewOffsetWriter(s.file, int64(number-1)*servedSize), binary.BigEndian, &call)
}

// read returns a call. The error is [io.EOF] for a number that no call has.
func (s *servedCalls) read(number uint64) (call servedCall, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if number == 0 || number > s.last {
		return call, io.EOF
	}
	entry := io.NewSectionReader(s.file, int64(number-1)*servedSize, servedSize)
	err = binary.Read(entry, binary.BigEndian, &call)
	return call, err
}

func (s *servedCalls) counted() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.count
}

// servedByToken keeps the files open of the tokens that have been used.
type servedByToken struct {
	dir   string
	mu    sync.Mutex
	files map[string]*servedCalls
}

// openServedByToken removes the files of the tokens that can no longer ask for a receipt.
func openServedByToken(dir string, all *Tokens) *servedByToken {
	for _, token := range all.Tokens {
		if token.dead() {
			os.Remove(filepath.Join(dir, token.ID())) // most have gone already
		}
	}
	return &servedByToken{dir: dir, files: map[string]*servedCalls{}}
}

func (b *servedByToken) of(token Token) (*servedCalls, error) {
	id := token.ID()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.files[id] != nil {
		return b.files[id], nil
	}
	calls, err := openServed(filepath.Join(b.dir, id))
	if err == nil {
		b.files[id] = calls
	}
	return calls, err
}

func (b *servedByToken) close() (err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, calls := range b.files {
		err = errors.Join(err, calls.file.Sync(), calls.file.Close())
	}
	return err
}
