"""What users take away: an installed tree, the tarball, the chart's package and the image."""

import json
import os
import shutil
import subprocess
import tarfile

import pytest

from support.pprof import Profile
from support.tools import BIN, ROOT, tool

MAKE = {**os.environ, "MAKEFLAGS": ""}


def assert_profiles_from(prefix, folder):
    subprocess.run([ROOT / "hack" / "demo-app" / "build", folder], check=True)
    command = [prefix / "bin" / "podprof", "run", "--types", "cpu", "--out", "out", "--", folder / "shop-1.1.0", "1"]
    subprocess.run(command, cwd=folder, check=True)
    profile = Profile(folder / "out" / "cpu.pb.gz")
    assert profile.total("handle_order") > 0


def assert_small_and_bare(archive):
    with tarfile.open(archive) as image:
        [manifest] = json.load(image.extractfile("manifest.json"))
        assert json.load(image.extractfile(manifest["Config"]))["config"]["User"] == "65532:65532"
        [layer] = manifest["Layers"]
        files = [member for member in tarfile.open(fileobj=image.extractfile(layer)) if member.isfile()]
    programs = {os.path.basename(file.name) for file in files if "bin/" in file.name}
    assert programs == {path.name for path in BIN.iterdir()}, "podprof's own, and no shell"
    assert any(file.name.endswith("usr/local/lib/libpodprof.so") for file in files)
    assert all(file.mode & 0o6006 == 0o4 for file in files), "readable by any uid; not writable, not set-id"
    assert sum(file.size for file in files) < 40 << 20


def test_an_installed_tree_profiles_from_outside_the_checkout(tmp_path):
    subprocess.run(["make", "install", f"PREFIX={tmp_path}/prefix"], cwd=ROOT, env=MAKE, check=True)
    assert_profiles_from(tmp_path / "prefix", tmp_path)


def test_any_user_can_reach_a_library_that_was_packed_from_a_private_folder(tmp_path):
    tmp_path.chmod(0o700)
    library, program, root = tmp_path / "libneeded.so", tmp_path / "program", tmp_path / "root"
    subprocess.run(["gcc", "-shared", "-xc", "/dev/null", "-o", library], check=True)
    link = ["gcc", "-Wl,--no-as-needed", library, "-xc", "-", "-o", program]
    subprocess.run(link, input=b"int main(void) {}", check=True)
    subprocess.run([ROOT / "hack" / "copy-with-libraries", root, f"{program}:/bin/program"], check=True, umask=0o022)
    assert (root / library.relative_to("/")).is_file()
    assert [path for path in root.rglob("*") if path.stat().st_mode & 0o5 != 0o5] == []


def test_the_tarball_profiles_and_the_packaged_chart_renders(tmp_path):
    helm = tool("helm", "kubernetes")
    subprocess.run([ROOT / "hack" / "dist", tmp_path], check=True)
    subprocess.run(["sha256sum", "--check", "SHA256SUMS"], cwd=tmp_path, check=True)
    [tarball], [chart] = tmp_path.glob("*.tar.gz"), tmp_path.glob("*.tgz")
    shutil.unpack_archive(tarball, tmp_path)
    assert_profiles_from(tmp_path / tarball.name.removesuffix(".tar.gz"), tmp_path)
    assert "podprof-webhook" in subprocess.check_output([helm, "template", chart], text=True)


def test_the_image_is_small_and_non_root_with_no_shell(tmp_path):
    subprocess.run([ROOT / "hack" / "image", tmp_path / "image.tar"], check=True)
    assert_small_and_bare(tmp_path / "image.tar")


def test_the_image_has_what_reading_utf_16_needs(tmp_path):
    subprocess.run([ROOT / "hack" / "image-root", tmp_path], check=True)
    manifest = (ROOT / "manifests" / "examples" / "python.yaml").read_text().encode("utf-16")
    inside = ["unshare", "--map-root-user", f"--root={tmp_path}", "/usr/local/bin/podprof"]
    assert json.loads(subprocess.check_output([*inside, "check", "-o", "json", "-f", "-"], input=manifest))


def test_the_programs_are_hardened():
    for program in BIN.iterdir():
        facts = subprocess.check_output(["readelf", "-W", "--dynamic", "--segments", "--dyn-syms", program], text=True)
        for mark in ("BIND_NOW", "PIE", "GNU_RELRO", "__stack_chk_fail", "printf_chk"):
            assert mark in facts, f"{program.name} lacks {mark}"
        assert " RWE " not in facts


@pytest.fixture
def clone(tmp_path):
    subprocess.run(["git", "clone", "--quiet", ROOT, tmp_path / "clone"], check=True)
    return tmp_path / "clone"


@pytest.mark.matrix
def test_a_fresh_clone_installs(clone, tmp_path):
    subprocess.run(["make", "install", f"PREFIX={tmp_path}/prefix"], cwd=clone, env=MAKE, check=True)
    shutil.rmtree(clone)
    assert_profiles_from(tmp_path / "prefix", tmp_path)


@pytest.mark.matrix
def test_the_dockerfile_builds_from_a_minimal_debian(clone, tmp_path):
    """It also proves that hack/needs/build*.txt names every package that the build uses."""
    (tmp_path / "storage.conf").write_text(
        f'[storage]\ndriver="vfs"\ngraphroot="{tmp_path}/g"\nrunroot="{tmp_path}/r"\n'
    )
    environment = {**MAKE, "CONTAINERS_STORAGE_CONF": str(tmp_path / "storage.conf"), "BUILDAH_ISOLATION": "chroot"}

    def run(*command):
        return subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()

    buildah = tool("buildah")
    try:
        run(ROOT / "hack" / "base-image")
        run(buildah, "bud", "--pull-never", "--network=host", "--tag=podprof:built", clone)
        run(buildah, "push", "podprof:built", f"docker-archive:{tmp_path}/image.tar")
        assert_small_and_bare(tmp_path / "image.tar")
        container = run(buildah, "from", "podprof:built")
        for program in BIN.iterdir():
            assert run(buildah, "run", container, "--", program.name, "--version").startswith(program.name)
    finally:
        shutil.rmtree(tmp_path / "g", ignore_errors=True)
