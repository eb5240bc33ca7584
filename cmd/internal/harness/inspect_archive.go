package harness

import (
	"archive/zip"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/zstd"

	"example.com/hoplog/log/text"
	harnessrules "example.com/hoplog/verifier/rules/harness"
)

// The limits of an Inspect archive: its own size, and unpacked, that of one member and of all.
const maxArchive, maxMember, maxMembers = 2 << 30, 64 << 20, 16 << 30

var sampleMember = regexp.MustCompile(`(?s)^samples/(.*)_epoch_(\d{1,9})\.json$`)

// openArchive opens a .eval file, which is a zip whose members are packed with Zstandard.
func openArchive(file io.ReaderAt, size int64) (*zip.Reader, error) {
	if size > maxArchive {
		return nil, errors.New("it is over the limit of " + text.Size(maxArchive))
	}
	archive, err := zip.NewReader(file, size)
	if err != nil {
		return nil, fmt.Errorf("it is damaged, or is no log of Inspect: %w", err)
	}
	archive.RegisterDecompressor(zstd.ZipMethodWinZip, zstd.ZipDecompressor())
	var total uint64
	for _, member := range archive.File {
		total += min(member.UncompressedSize64, maxMembers+1)
		if total > maxMembers {
			return nil, errors.New("unpacked, it is over the limit of " + text.Size(maxMembers))
		}
	}
	return archive, nil
}

func (r *resultReader) inArchive(name string, use func(members map[string]*zip.File) error) error {
	f, size, err := r.open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	archive, err := openArchive(f, size)
	if err != nil {
		return err
	}
	// Inspect replaces a member by adding another of the same name.
	members := map[string]*zip.File{}
	for _, member := range archive.File {
		members[member.Name] = member
	}
	return use(members)
}

func readMember(member *zip.File) ([]byte, error) {
	if member.UncompressedSize64 > maxMember {
		return nil, errors.New("it is over the limit of " + text.Size(maxMember))
	}
	content, err := member.Open()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content) // which fails past the stated size
}

func (r *resultReader) readInspectArchive(name string) ([]Result, error) {
	var result Result
	err := r.inArchive(name, func(members map[string]*zip.File) error {
		// A run that was killed has only its start.
		header := cmp.Or(members["header.json"], members["_journal/start.json"])
		if header == nil {
			return errors.New("it has no header.json, and so is no log of Inspect")
		}
		data, err := readMember(header)
		if err != nil {
			return fmt.Errorf("%s: %w", header.Name, err)
		}
		result.Task, err = readInspectTask(name, data)
		return err
	})
	result.Each = func(visit func(harnessrules.Sample) error) error {
		return r.inArchive(name, func(members map[string]*zip.File) error { return eachArchived(members, visit) })
	}
	return []Result{result}, err
}

func eachArchived(members map[string]*zip.File, visit func(harnessrules.Sample) error) error {
	type entry struct {
		id    string
		epoch int
		*zip.File
	}
	var entries []entry
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if parts := sampleMember.FindStringSubmatch(name); parts != nil {
			epoch, _ := strconv.Atoi(parts[2])
			entries = append(entries, entry{parts[1], epoch, members[name]})
		} else if strings.HasPrefix(name, "samples/") {
			return fmt.Errorf("%.80q is not named as a sample is", name)
		}
	}
	slices.SortStableFunc(entries, func(a, b entry) int {
		return cmp.Or(compareIDs(a.id, b.id), a.epoch-b.epoch)
	})
	for _, e := range entries {
		var s inspectSample
		data, err := readMember(e.File)
		if err == nil {
			err = decode(data, &s)
		}
		if err != nil {
			return fmt.Errorf("%.80q: %w", e.Name, err)
		}
		if err := visit(s.sample()); err != nil {
			return err
		}
	}
	return nil
}
