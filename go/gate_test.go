package rollcheck

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const (
	scaleUp        = "min(response.New+1, request.Replicas)"
	harmfulScaleUp = "request.Replicas"
)

// repository is a temporary git repository with the files of testdata/repository.
type repository struct {
	t                          *testing.T
	directory, moduleDirectory string
}

// newRepository returns a repository with one commit, which is also origin/HEAD.
func newRepository(t *testing.T) repository {
	t.Helper()
	moduleDirectory, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	r := repository{t, t.TempDir(), moduleDirectory}
	// Gate keeps its binaries in the user's cache directory, which by default also has GOCACHE.
	t.Setenv("GOCACHE", r.run("go", "env", "GOCACHE"))
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("ROLLCHECK_BASE", "")
	t.Setenv("GITHUB_BASE_REF", "")

	if err := os.CopyFS(r.directory, os.DirFS("testdata/repository")); err != nil {
		t.Fatal(err)
	}
	r.writeFile("go.mod", fmt.Sprintf("module planner\ngo 1.27\nrequire rollcheck v0.0.0\nreplace rollcheck => %q\n", moduleDirectory))
	r.run("git", "init")
	r.commitAll()
	r.run("git", "update-ref", "refs/remotes/origin/HEAD", "HEAD")
	return r
}

func (r repository) run(name string, arguments ...string) string {
	r.t.Helper()
	command := exec.Command(name, arguments...)
	command.Dir = r.directory
	output, err := command.CombinedOutput()
	if err != nil {
		r.t.Fatalf("%s: %v\n%s", command, err, output)
	}
	return strings.TrimSpace(string(output))
}

func (r repository) commitAll() {
	r.t.Helper()
	r.run("git", "add", "--all")
	r.run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--message=test")
}

func (r repository) writeFile(name, content string) {
	r.t.Helper()
	path := filepath.Join(r.directory, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
		r.t.Fatal(err)
	}
}

// editPlanner replaces the first occurrence of original in planner.go.
func (r repository) editPlanner(original, replacement string) {
	r.t.Helper()
	source, err := os.ReadFile(filepath.Join(r.directory, "planner.go"))
	if !strings.Contains(string(source), original) {
		r.t.Fatalf("planner.go does not contain %q; read error: %v", original, err)
	}
	r.writeFile("planner.go", strings.Replace(string(source), original, replacement, 1))
}

// expectGateOutput runs the repository's gate, and checks that its output contains every string in
// expected.
func (r repository) expectGateOutput(expected ...string) {
	r.t.Helper()
	model := filepath.Join(r.moduleDirectory, "testdata/small.yaml")
	command := exec.Command("go", "test", "-count=1", "-v", "./gate", "-args", "--", model, "--threads=1")
	command.Dir = r.directory
	output, err := command.CombinedOutput()
	for _, text := range expected {
		if !strings.Contains(string(output), text) {
			r.t.Fatalf("expected output containing %q, got %v:\n%s", text, err, output)
		}
	}
}

func TestGatePassesUnchangedPlanner(t *testing.T) {
	newRepository(t).expectGateOutput("--- PASS: TestRollouts")
}

func TestGatePassesEquivalentPlanner(t *testing.T) {
	r := newRepository(t)
	r.writeFile("increment.go", "package planner\n\nfunc increment(count int32) int32 {\n\treturn count + 1\n}\n")
	r.editPlanner("response.New+1", "increment(response.New)")
	r.expectGateOutput("--- PASS: TestRollouts", "changed packages in the test binary: [planner]")
}

func TestGateFailsHarmfulChange(t *testing.T) {
	r := newRepository(t)
	r.editPlanner(scaleUp, harmfulScaleUp)
	r.expectGateOutput("exit status 1", "surge-bound")
}

func TestGateIsIncompleteIfChangedStatementNeverRuns(t *testing.T) {
	r := newRepository(t)
	// The model has no pause.
	r.editPlanner("if request.Paused {\n", "if request.Paused {\n\t\tresponse.New = 0\n")
	r.expectGateOutput("exit status 3", "response.New = 0")
}

// The go command lists such a package only as a variant that is recompiled for the test.
func TestGateMeasuresPackageThatImportsTestedPackage(t *testing.T) {
	r := newRepository(t)
	r.writeFile("gate/gate.go", "package gate\n")
	r.writeFile("gate/external_test.go", "package gate_test\n\nimport _ \"planner/importer\"\n")
	const importer = "package importer\n\nimport _ \"planner/gate\"\n\nfunc GetCount() int {\n\treturn %d\n}\n"
	r.writeFile("importer/importer.go", fmt.Sprintf(importer, 1))
	r.commitAll()
	t.Setenv("ROLLCHECK_BASE", "HEAD")
	r.writeFile("importer/importer.go", fmt.Sprintf(importer, 2))
	r.expectGateOutput("exit status 3", "return 2")
}

func TestGateRestoresDeletedFileInBaseBuild(t *testing.T) {
	r := newRepository(t)
	r.editPlanner(scaleUp, harmfulScaleUp)
	r.run("git", "mv", "planner.go", "renamed.go")
	r.expectGateOutput("exit status 1", "surge-bound")
}

func TestGateSelectsBaseRevision(t *testing.T) {
	r := newRepository(t)
	r.editPlanner(scaleUp, harmfulScaleUp)
	r.commitAll()
	r.expectGateOutput("exit status 1", "surge-bound")

	r.run("git", "update-ref", "-d", "refs/remotes/origin/HEAD")
	r.expectGateOutput("--- FAIL: TestRollouts", "set $ROLLCHECK_BASE")

	t.Setenv("ROLLCHECK_BASE", "HEAD")
	r.expectGateOutput("--- PASS: TestRollouts")
}
