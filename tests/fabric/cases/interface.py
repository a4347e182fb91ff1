"""The public headers match stock's, and a provider built against them alone works in both."""
import os
import pathlib
import re
import subprocess

from bed import BUILD, STOCK, TOP, acm, case, expect


def stock_as_assertions():
    """C that compiles after our headers only if all that stock's declare is the same in them."""
    text = "".join(pathlib.Path(STOCK, "usr/include/infiniband", name).read_text()
                   for name in ("acm.h", "acm_prov.h"))
    text = re.sub(r"/\*.*?\*/", "", text, flags=re.S)
    text = text.replace("ep_data[0];", "ep_data;")  # rdma-core 33 had an array there
    code, facts = re.findall(r"(?m)^(?:extern [^\"]|int )[^;]*;", text), []
    facts += [f"sizeof(&{name})" for name in re.findall(r"(\w+)\([^*]", "".join(code))
              if name.startswith(("acm_", "ib_", "provider_"))]
    for name, value in re.findall(r"(?m)^#define[ \t]+(\w+)[ \t]+(\S.*)", text):
        if value.startswith("data["):
            name, value = (f"offsetof(struct acm_hdr, {member})" for member in (name, value))
        facts.append(f"(uint32_t){name} == (uint32_t)({value})")
    for names in re.findall(r"enum \{(.*?)\}", text, flags=re.S):
        facts += [f"{name} == {value}" for value, name in enumerate(re.findall(r"\w+", names))]
    for kind, name, body in re.findall(r"(?ms)^(struct|union) (\w+) \{(.*?)^\};", text):
        ours, theirs = f"{kind} {name}", f"{kind} stock_{name}"
        code.append(f"{theirs} {{{body}}};")
        facts += [f"{of}({ours}) == {of}({theirs})" for of in ("sizeof", "_Alignof")]
        for match in re.finditer(r"\(\*(\w+)\)|(\w+)(?:\[\w*\])?;", body):
            member = match[1] or match[2]
            facts += [f"offsetof({ours}, {member}) == offsetof({theirs}, {member})",
                      f"__builtin_types_compatible_p(__typeof__((({ours} *)0)->{member}), "
                      f"__typeof__((({theirs} *)0)->{member}))"]
    assert len(facts) > 200, "stock's headers were not understood"
    # The assertions come before stock's prototypes, which would declare what ours lack.
    structs = [line for line in code if line.endswith("};")]
    return "\n".join(structs + [f'_Static_assert({fact}, "{fact}");' for fact in facts] +
                     [line for line in code if line not in structs])


@case(hosts=2)
def test_headers_match_stock(fabric):
    assertions = stock_as_assertions()
    ours = "".join(pathlib.Path(TOP, "include/infiniband", name).read_text()
                   for name in ("acm.h", "acm_prov.h")).replace("#include <infiniband/acm.h>", "")

    def complaints(headers):
        result = subprocess.run([*os.environ.get("CC", "cc").split(), "-fsyntax-only", "-xc", "-"],
                                input=headers + assertions, capture_output=True, text=True)
        return result.stderr if result.returncode else ""

    expect(complaints(ours), "")
    for right, wrong in (("ENODATA 3", "ENODATA 4"), ("uint8_t rsvd[2]", "uint8_t rsvd[4]"),
                         ("uint8_t *cnt", "int *cnt"), ("acm_get_rate(", "acm_rate("),
                         ("(int mtu)", "(long mtu)")):
        assert complaints(ours.replace(right, wrong)), f"{wrong} went unnoticed"


def test_the_example_provider(fabric):
    host, far = fabric.host(2), acm.node_gid(10)
    host.write("/run/providers/libstatic.so", pathlib.Path(BUILD, "example/libstatic.so").read_bytes())
    options = ["provider_lib_path /run/providers", "provider static default",
               f"static_path Far {far} 10 0", f"static_path 10.0.0.10 {far} 10 0",
               f"static_path other {acm.node_gid(11)} 0xb 3", f"static_path bad {far} 0xc000 0"]
    wanted = host.saquery(10)
    for daemon in "", "stock":
        host.start(*options, daemon=daemon, join=False)
        before = host.counts()["sa_requests"]
        for request in acm.by_name("far"), acm.by_ip("10.0.0.10"), acm.by_lid(10), acm.by_gid(far):
            expect(host.await_path(request), wanted, daemon)
        expect(len(host.ask(acm.by_ip("10.0.0.10")).entries), 2, "entries with a picked source")
        expect(host.resolve(acm.by_name("other")).sl, 3)
        for request in acm.by_name("bad"), acm.by_lid(12), acm.by_lid(10, acm.QUERY_SA):
            expect(host.ask(request).status, acm.ENODATA)
        expect(host.counts()["sa_requests"], before)
        assert "ignoring a static_path" in host.log()
