package harness

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// RunGate builds the current test at the base revision and in the working tree, and fails it
// unless `rollcheck diff` of the two exits with 0. roles is the value of --planner.
func RunGate(t testing.TB, roles string, arguments []string) {
	t.Helper()
	revision := findBaseRevision(t)
	baseSources := readBaseSources(t, revision)
	patch, changedPackages := describeChanges(t, baseSources)
	t.Logf("base revision %.12s; changed packages in the test binary: %v", revision, changedPackages)

	// An empty -coverpkg would be the default, which is the current package.
	headBinary, err := buildTestBinary(t, "head-coverage", nil, "-coverpkg="+cmp.Or(strings.Join(changedPackages, ","), "."))
	failOnError(t, err)
	coverageDirectory := t.TempDir()
	RunRollcheck(t, []string{
		"diff", "--planner", roles,
		"cmd:" + FormatCommand(t, buildBaseBinary(t, baseSources)),
		// The shell expands the variable, so that the command still works without it in a replay.
		"cmd:" + FormatCommand(t, headBinary) + " ${ROLLCHECK_COVERAGE:+-test.coverprofile=\"$ROLLCHECK_COVERAGE/$$\"}",
		"--labels", fmt.Sprintf("%.12s", revision), "the working tree",
		"--changes", writeTemporaryFile(t, []byte(patch)), "--coverage", coverageDirectory,
	}, arguments, "ROLLCHECK_COVERAGE="+coverageDirectory)
}

func findBaseRevision(t testing.TB) string {
	t.Helper()
	if revision := os.Getenv("ROLLCHECK_BASE"); revision != "" {
		return mustRun(t, "git", "rev-parse", "--verify", "--end-of-options", revision+"^{commit}")
	}
	branch := "origin/" + cmp.Or(os.Getenv("GITHUB_BASE_REF"), "HEAD")
	revision, err := readOutput(exec.Command("git", "merge-base", "HEAD", branch))
	if err != nil {
		t.Fatalf("cannot find the merge base of HEAD and %s; set $ROLLCHECK_BASE to the revision to compare with\n%v", branch, err)
	}
	return strings.TrimSpace(revision)
}

// readBaseSources returns an overlay that turns the working tree into revision.
func readBaseSources(t testing.TB, revision string) overlay {
	t.Helper()
	workingDirectory, err := os.Getwd()
	failOnError(t, err)
	// Unlike --show-toplevel, this keeps any symbolic link in the paths that the go command sees.
	root := filepath.Join(workingDirectory, mustRun(t, "git", "rev-parse", "--show-cdup"))
	listFiles := func(arguments ...string) []string {
		output := mustRun(t, "git", slices.Concat([]string{"-C", root}, arguments, []string{"-z"})...)
		return strings.FieldsFunc(output, func(character rune) bool { return character == 0 })
	}
	sources := overlay{}
	for _, file := range slices.Concat(listFiles("ls-files", "--others", "--exclude-standard"), listFiles("diff", revision, "--no-renames", "--name-only", "--diff-filter=A")) {
		sources[filepath.Join(root, file)] = ""
	}
	for _, file := range listFiles("diff", revision, "--no-renames", "--name-only", "--diff-filter=a", "--ignore-submodules") {
		content, err := readOutput(exec.Command("git", "cat-file", "blob", revision+":"+file))
		failOnError(t, err)
		sources[filepath.Join(root, file)] = writeTemporaryFile(t, []byte(content))
	}
	return sources
}

// buildBaseBinary prefers the working tree's tests, so that both builds have the same suite. It
// also takes go.mod from there if those tests need it, and the base's own tests if the change has
// made them incompatible.
func buildBaseBinary(t testing.TB, baseSources overlay) string {
	t.Helper()
	var failures []error
	for _, keptSuffixes := range [][]string{{"_test.go"}, {"_test.go", "/go.mod", "/go.sum"}, nil} {
		sources := maps.Clone(baseSources)
		maps.DeleteFunc(sources, func(path, _ string) bool {
			return slices.ContainsFunc(keptSuffixes, func(suffix string) bool { return strings.HasSuffix(path, suffix) })
		})
		path, err := buildTestBinary(t, "base", sources)
		if err == nil {
			return path
		}
		failures = append(failures, err)
	}
	t.Fatalf("cannot build the test at the base revision:\n%v", errors.Join(failures...))
	return ""
}

// describeChanges returns a unified diff of the test binary's changed Go files, named by import
// path, and the packages that they are in.
func describeChanges(t testing.TB, baseSources overlay) (patch string, packages []string) {
	t.Helper()
	const format = `{{range .GoFiles}}{{$.ImportPath}}{{"\t"}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}`
	files := mustRun(t, "go", slices.Concat([]string{"list", "-deps", "-test", "-f", format}, listInheritedFlags())...)
	described := map[string]bool{}
	for line := range strings.SplitSeq(files, "\n") {
		importPath, path, _ := strings.Cut(line, "\t")
		basePath, isChanged := baseSources[path]
		if !isChanged || described[path] || strings.HasSuffix(path, "_test.go") {
			continue
		}
		described[path] = true
		// A package that is recompiled for the test is listed as "PATH [TEST]", with or without "PATH".
		importPath, _, _ = strings.Cut(importPath, " ")
		output, err := readOutput(exec.Command("git", "diff", "--no-index", "--no-ext-diff", "--no-color", "--unified=0", cmp.Or(basePath, os.DevNull), path))
		if _, hunks, ok := strings.Cut(output, "\n@@"); ok {
			patch += fmt.Sprintf("--- a/%[1]s/%[2]s\n+++ b/%[1]s/%[2]s\n@@%[3]s", importPath, filepath.Base(path), hunks)
			packages = append(packages, importPath)
		} else if output == "" {
			// Exit code 1 with output only means that the files differ.
			failOnError(t, err)
		}
	}
	return patch, slices.Compact(packages)
}
