package harness

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
)

// mapOrderPatches replace the Go runtime's map seeds, iteration offsets and hash keys with constants.
var mapOrderPatches = []struct{ file, original, replacement string }{
	{"runtime/rand.go", "func maps_rand() uint64 {\n\treturn rand()", "func maps_rand() uint64 {\n\treturn 0"},
	{"internal/runtime/maps/runtime_alg.go", "bootstrapRand()", "(uint64(i)+0x9e3779b97f4a7c15)"},
}

// overlay maps each source file to the file that replaces it in a build, or to "" to omit it.
type overlay map[string]string

// BuildTest builds the current package's tests with a fixed map iteration order, and returns the
// path of the binary.
func BuildTest(t testing.TB) string {
	t.Helper()
	testBinary.Lock()
	defer testBinary.Unlock()
	if testBinary.path == "" {
		path, err := buildTestBinary(t, "head", nil)
		failOnError(t, err)
		testBinary.path = path
	}
	return testBinary.path
}

// testBinary caches the result of BuildTest.
var testBinary struct {
	sync.Mutex
	path string
}

// buildTestBinary builds the binary name in a directory that outlives the test, so that the replay
// commands in a report work.
func buildTestBinary(t testing.TB, name string, sources overlay, flags ...string) (string, error) {
	t.Helper()
	cacheDirectory, cacheError := os.UserCacheDir()
	packageDirectory, packageError := os.Getwd()
	failOnError(t, errors.Join(cacheError, packageError))
	directory := filepath.Join(cacheDirectory, "rollcheck", fmt.Sprintf("%.4x", sha256.Sum256([]byte(packageDirectory))))
	failOnError(t, os.MkdirAll(directory, 0o755))

	goRoot := findPatchableRoot(t, directory)
	replacements := createMapOrderOverlay(t, goRoot)
	maps.Copy(replacements, sources)
	overlayJSON, err := json.Marshal(map[string]overlay{"Replace": replacements})
	failOnError(t, err)

	path := filepath.Join(directory, name+".test")
	flags = append(flags, "-vet=off", "-o", path, "-overlay", writeTemporaryFile(t, overlayJSON))
	command := exec.Command("go", append(append([]string{"test", "-c"}, listInheritedFlags()...), flags...)...)
	command.Env = append(os.Environ(), "GOROOT="+goRoot, "GOTOOLCHAIN=local")
	_, err = readOutput(command)
	return path, err
}

// findPatchableRoot returns GOROOT, or a link to it in directory if it is a downloaded toolchain:
// the go command rejects an overlay for a path in the module cache.
func findPatchableRoot(t testing.TB, directory string) string {
	goRoot, moduleCache, _ := strings.Cut(mustRun(t, "go", "env", "GOROOT", "GOMODCACHE"), "\n")
	if !strings.HasPrefix(goRoot, moduleCache) {
		return goRoot
	}
	link := filepath.Join(directory, filepath.Base(goRoot))
	if err := os.Symlink(goRoot, link); !errors.Is(err, fs.ErrExist) {
		failOnError(t, err)
	}
	return link
}

// createMapOrderOverlay makes map iteration deterministic. Reconcilers often make their API calls
// in that order, and the search can only resume a reconcile that repeats its calls.
func createMapOrderOverlay(t testing.TB, goRoot string) overlay {
	replacements := overlay{}
	for _, patch := range mapOrderPatches {
		path := filepath.Join(goRoot, "src", patch.file)
		source, err := os.ReadFile(path)
		if err != nil || !bytes.Contains(source, []byte(patch.original)) {
			t.Fatalf("cannot fix the map iteration order with this Go release: %s does not contain %q", path, patch.original)
		}
		replacements[path] = writeTemporaryFile(t, bytes.ReplaceAll(source, []byte(patch.original), []byte(patch.replacement)))
	}
	return replacements
}

// listInheritedFlags returns the build flags of this binary that select or cache its sources.
func listInheritedFlags() (flags []string) {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "-tags" || setting.Key == "-trimpath" {
				flags = append(flags, setting.Key+"="+setting.Value)
			}
		}
	}
	return flags
}

func writeTemporaryFile(t testing.TB, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	failOnError(t, os.WriteFile(path, content, 0o644))
	return path
}
