package podman

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"runtime"
)

// An Image is an image in the local store.
type Image struct {
	ID     string `json:"Id"` // the digest of its configuration, in hex
	Config struct {
		Env, Entrypoint, Cmd []string
		WorkingDir           string
	}
}

// Image looks up an image by name or digest. It pulls nothing.
func (c *Client) Image(ctx context.Context, name string) (*Image, error) {
	image := new(Image)
	return image, c.call(ctx, http.MethodGet, "/images/%s/json", nil, nil, image, name)
}

// EmptyName is the name under which the default image is stored.
const EmptyName = "localhost/hoplog-empty:1"

// Empty returns the default image, building it if the store lacks it. It holds
// a list of users and nothing to run. It has no dates, so its digest is the
// same on every machine of one architecture, and it is looked up by that.
func (c *Client) Empty(ctx context.Context) (*Image, error) {
	layer := archive(
		member{"etc/", ""},
		member{"etc/group", "root:x:0:\nnogroup:x:65534:\n"},
		member{"etc/passwd", "root:x:0:0::/:/sbin/nologin\nnobody:x:65534:65534::/:/sbin/nologin\n"},
	)
	config := fmt.Sprintf(`{"architecture":%q,"os":"linux","created":"1970-01-01T00:00:00Z","config":{},`+
		`"history":[{"created":"1970-01-01T00:00:00Z"}],"rootfs":{"type":"layers","diff_ids":["sha256:%x"]}}`,
		runtime.GOARCH, sha256.Sum256(layer))
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(config)))
	if image, err := c.Image(ctx, id); !NotFound(err) {
		return image, err
	}
	manifest := fmt.Sprintf(`[{"Config":"%s.json","RepoTags":[%q],"Layers":["layer.tar"]}]`, id, EmptyName)
	saved := archive(member{"manifest.json", manifest}, member{id + ".json", config}, member{"layer.tar", string(layer)})
	loadErr := c.call(ctx, http.MethodPost, "/images/load", nil, bytes.NewReader(saved), nil)
	// Another process may have been building it too; either one will do.
	image, err := c.Image(ctx, id)
	if err != nil && loadErr != nil {
		err = loadErr
	}
	return image, err
}

type member struct{ name, text string }

// archive makes a tar file. Writing to memory cannot fail.
func archive(members ...member) []byte {
	var buf bytes.Buffer
	w := tar.NewWriter(&buf)
	for _, m := range members {
		header := &tar.Header{Name: m.name, Size: int64(len(m.text)), Mode: 0o644}
		if m.text == "" {
			header.Mode = 0o755
		}
		w.WriteHeader(header)
		w.Write([]byte(m.text))
	}
	w.Close()
	return buf.Bytes()
}
