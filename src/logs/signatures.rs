//! Known kinds of failure: how tools word each, and what to do about it.

use std::sync::{LazyLock, OnceLock};

use itertools::Itertools;
use regex::bytes::Regex;
use serde::Serialize;

use super::patterns::compile;

/// Where a cause points.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Hint {
    /// To the machine, the network or an account, and not to the code.
    Outside,
    /// To the code.
    Defect,
    /// To timing, which a flaky test and a real hang have in common.
    Transient,
    /// Either way: only an experiment can tell.
    Unclear,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum CauseKind {
    Disk,
    Memory,
    Killed,
    Limit,
    Dns,
    Credentials,
    Registry,
    Network,
    MissingService,
    MissingTool,
    MissingVariable,
    Compile,
    Lint,
    Assertion,
    Exception,
    Timeout,
    Race,
    Dependency,
    MissingFile,
    Crash,
    TestFailure,
}

struct Signature {
    kind: CauseKind,
    hint: Hint,
    label: &'static str,
    next_step: &'static str,
    wording: &'static str,
}

/// In order of precedence: the first that matches a line names it.
const SIGNATURES: &[Signature] = &[
    Signature {
        kind: CauseKind::Disk,
        hint: Hint::Outside,
        label: "the disk is full",
        next_step: "Free disk space on the runner, or use one with a larger disk.",
        wording: concat!(
            r"[Nn]o space left on device|ENOSPC: no|\bENOSPC$|[Dd]isk quota exceeded|database or disk is full",
            r"|not enough space on the disk|don't have enough free space|StorageFull|[Ee]rror: [Dd]isk (?:is )?full",
        ),
    },
    Signature {
        kind: CauseKind::Memory,
        hint: Hint::Outside,
        label: "memory ran out",
        next_step: "Give the job more memory, or run fewer things at once.",
        wording: concat!(
            r"[Oo]ut of memory|[Cc]annot allocate memory|OutOfMemoryError|\bMemoryError(?::|$)|OOMKilled|oom-kill|\bENOMEM\b",
            r"|memory allocation of \d+ bytes failed|std::bad_alloc|memory exhausted|insufficient memory for the Java",
        ),
    },
    Signature {
        kind: CauseKind::Killed,
        hint: Hint::Outside,
        label: "the process was killed from outside",
        next_step: "Check the runner's memory limit, and whether it was shut down or the job cancelled.",
        wording: concat!(
            r"^Killed(?:: 9)?$|\d+ Killed\b|: Killed$|Killed signal terminated|signal:? (?:9\b|killed|'?SIGKILL)|signal=SIGKILL",
            r"|(?:exit code|exit status|exited with(?: code)?|Error|exit value):? 137\b|runner has received a shutdown signal",
            r"|lost communication with the server|Job failed \(system failure\)",
        ),
    },
    Signature {
        kind: CauseKind::Limit,
        hint: Hint::Outside,
        label: "the machine refused a resource",
        next_step: "Check the runner's limits on open files and processes, and its mounts.",
        wording: r"[Tt]oo many open files|fork: (?:retry: )?Resource temporarily|limit for number of file watchers|[Rr]ead-only file system",
    },
    Signature {
        kind: CauseKind::Dns,
        hint: Hint::Outside,
        label: "a host name could not be resolved",
        next_step: "Check the runner's DNS and proxy settings, and that the host exists.",
        wording: concat!(
            r"(?:Could not|Couldn't|[Uu]nable to|[Ff]ailed to) resolve (?:host|proxy|address)|Temporary failure (?:in name resolution|resolving)",
            r"|Name or service not known|nodename nor servname|\bEAI_AGAIN\b|getaddrinfo (?:ENOTFOUND|failed)|no such host",
            r"|UnknownHostException|failed to lookup address|No address associated with hostname|lookup \S+ on \S+: ",
        ),
    },
    Signature {
        kind: CauseKind::Credentials,
        hint: Hint::Outside,
        label: "credentials are missing or were rejected",
        next_step: "Check that the job's secret is set, has not expired, and is available to this branch or fork.",
        wording: concat!(
            r"[Aa]uthentication (?:failed|required)|Bad credentials|Permission denied \(publickey|could not read (?:Username|Password)",
            r"|\b401:? \(?(?:Unauthorized|Client Error)|403:? \(?(?:Forbidden|Client Error)|returned error: 40[13]|HTTP error 40[13]|code E(?:40[13]|NEEDAUTH)",
            r"|Unable to locate credentials|Could not load credentials|ExpiredToken|InvalidClientTokenId|(?:token|credentials) (?:has |have |is |are )?expired",
            r"|pull access denied|denied: requested access|Resource not accessible by|HTTP Basic: Access denied",
            r"|Input required and not supplied: \S*(?:token|key|password)|Username and password required",
            r"|KeyError: '[A-Z_]*(?:TOKEN|API_KEY|SECRET|PASSWORD|ACCESS_KEY)[A-Z_]*'",
            r"|[A-Z]_(?:TOKEN|API_KEY|SECRET|PASSWORD)\b(?: environment variable)?:? (?:is )?(?:not set|unset|missing|empty|required|unbound)",
        ),
    },
    Signature {
        kind: CauseKind::Registry,
        hint: Hint::Outside,
        label: "a registry or remote server is failing",
        next_step: "Check the server's status and your rate limit, then run the job again once it is back.",
        wording: concat!(
            r"\b50[0234]:? \(?(?:Service (?:Temporarily )?Unavailable|Bad Gateway|Gateway Time-?out|Server Error)|429:? \(?(?:Too Many|Client Error)",
            r"|(?:returned error:|HTTP [Ee]rror|, got|too many|status code:|[Rr]eceived status code) (?:50[0234]|429)\b|code E(?:50[0234]|429)",
            r"|toomanyrequests|API rate limit exceeded|Hash Sum mismatch|^E: Failed to fetch|Could not transfer artifact|Could not fetch URL",
        ),
    },
    Signature {
        kind: CauseKind::MissingService,
        hint: Hint::Outside,
        label: "a service is not reachable",
        next_step: "Start the service before this step, wait until it is ready, and check its address.",
        wording: concat!(
            r"[Cc]onnection refused|ECONNREFUSED|actively refused|Cannot connect to the Docker daemon|(?:ould not|Couldn't) connect to server",
            r"|Can't connect to (?:local )?(?:MySQL )?server|Is the server running|Could not find a valid Docker|Failed to connect to \S+ port",
        ),
    },
    Signature {
        kind: CauseKind::Network,
        hint: Hint::Outside,
        label: "the network failed",
        next_step: "Check the runner's network, proxy and certificates, then run the job again.",
        wording: concat!(
            r"[Nn]etwork is unreachable|No route to host|[Cc]onnection timed out|TLS handshake timeout|dial tcp .*i/o timeout",
            r"|\bE(?:NETUNREACH|HOSTUNREACH|SOCKETTIMEDOUT)\b|(?:connect|code) ETIMEDOUT|code ECONNRESET|Pool\(.*Read timed out",
            r"|certificate (?:verify failed|has expired|signed by unknown)|SSL certificate problem|PKIX path building failed",
            r"|remote end hung up unexpectedly|RPC failed; curl|spurious network error|^curl: \((?:18|28|35|52|56)\)",
        ),
    },
    Signature {
        kind: CauseKind::MissingTool,
        hint: Hint::Outside,
        label: "a tool or system library is not installed",
        next_step: "Install it on the runner, or put it on the job's PATH.",
        wording: concat!(
            r": [Cc]ommand not found|sh: (?:\d+: |line \d+: )?(?:exec: )?[\w.+-]+: not found|executable file not found in",
            r"|is not recognized as (?:an internal|the name)|^(?:/usr/bin/env|env|g?make(?:\[\d+\])?): [^ /]+: No such file",
            r"|spawn(?:Sync)? [\w.-]+ ENOENT|linker `\S+` not found|error: no such command: |is not installed for the toolchain",
            r"|FileNotFoundError: .* directory: '[\w.+-]+'|error while loading shared libraries|cannot open shared object file|JAVA_HOME (?:is not|environment variable is not)",
            r#"|Cannot run program "[\w.-]+"|version .GLIBC\S+ not found|/python[\d.]*: No module named [\w-]+$"#,
        ),
    },
    Signature {
        kind: CauseKind::MissingVariable,
        hint: Hint::Outside,
        label: "an environment variable is not set",
        next_step: "Set it for this job, and check that it reaches this step.",
        wording: concat!(
            r"KeyError: '[A-Z][A-Z\d_]+'|\b[A-Z][A-Z\d_]+: (?:parameter (?:null or )?not set|parameter not set or null|unbound variable)",
            r"|\b[A-Z][A-Z\d]*_[A-Z\d_]+.? (?:is not set|is unset|not set|must be set)|on an `Err` value: NotPresent",
            r"|[Ee]nvironment variable (?:\S+ )?(?:is )?(?:not (?:set|defined|found)|unset|missing|required|must be set)",
            r"|[Mm]issing (?:required )?env(?:ironment)? var",
        ),
    },
    Signature {
        kind: CauseKind::Dependency,
        hint: Hint::Unclear,
        label: "a dependency could not be found",
        next_step: "Check that it is declared, spelled right and installed, and that this version exists.",
        wording: concat!(
            r"No module named|Cannot find (?:module|package) '|No matching (?:distribution|version) found|no matching package named",
            r"|failed to select a version|\bERESOLVE\b|ResolutionImpossible|no required module provides|Could not find artifact|code E404",
        ),
    },
    Signature {
        kind: CauseKind::Compile,
        hint: Hint::Defect,
        label: "the code does not compile",
        next_step: "Fix the error at the place that it names.",
        wording: concat!(
            r"^error\[E\d+\]|\berror (?:TS|CS|C)\d+:|\.(?:c|cc|cpp|h|hpp|m|java|swift|scala):\d+(?::\d+)?: error: |\.go:\d+:\d+: ",
            r"|\b(?:Syntax|Indentation|Tab)Error: |^\[ERROR\] \S+\.(?:java|kt):\[\d|^e: \S+\.kts?:|undefined reference to",
            r"|^error: could not compile .* due to|Parse error: ",
        ),
    },
    Signature {
        kind: CauseKind::Lint,
        hint: Hint::Defect,
        label: "a lint, type or format check failed",
        next_step: "Fix what it reports, or run the formatter.",
        wording: concat!(
            r"\.pyi?:\d+(?::\d+)?: (?:error: |[A-Z]+\d{3,4}\b)|^[A-Z]{1,4}\d{3,4} (?:\[\*\] )?[A-Z`]|^\s+\d+:\d+\s+error\s",
            r"|^[Ww]ould reformat|^Diff in \S+|Code style issues found|^Found [1-9]\d* errors?\b",
        ),
    },
    Signature {
        kind: CauseKind::Timeout,
        hint: Hint::Transient,
        label: "something took too long",
        next_step: "Run it again to tell a hang from a slow machine.",
        wording: concat!(
            r"[Tt]imed out (?:after|in|waiting)|[Tt]imeout of \d+ ?ms|Exceeded timeout|Timeout(?:Error|Exception|Expired)\b|Failed: Timeout",
            r"|deadline exceeded|No output has been received|exceeded the maximum (?:execution )?time|execution took longer than",
        ),
    },
    Signature {
        kind: CauseKind::Race,
        hint: Hint::Transient,
        label: "two things raced for a resource",
        next_step: "Look for state that concurrent tests or threads share.",
        wording: r"WARNING: DATA RACE|[Aa]ddress already in use|EADDRINUSE|database is locked|[Dd]eadlock detected|[Cc]onnection reset by peer|ECONNRESET",
    },
    Signature {
        kind: CauseKind::Assertion,
        hint: Hint::Defect,
        label: "an assertion failed",
        next_step: "Compare the expected value with the actual one.",
        wording: concat!(
            r"Assertion(?:Failed)?Error\b|^E +assert |^FAILED \S+ - assert |^E +Failed: DID NOT|[Aa]ssertion (?:.* )?failed|ComparisonFailure|^\s*expect\(\w+\)\.",
            r"|_test\.go:\d+: .*\b(?:want|wanted|[Ee]xpected)\b|Error: +Not equal|expected: ?<.*> but was",
        ),
    },
    Signature {
        kind: CauseKind::Exception,
        hint: Hint::Defect,
        label: "the code raised an error",
        next_step: "Follow the traceback to the last frame in your own code.",
        wording: concat!(
            r"\b(?:Type|Name|Attribute|Index|ZeroDivision|UnboundLocal|Reference|Range|Recursion|NoMethod|Value)Error(?::| \[)|KeyError: '?[a-z\d]",
            r"|cannot import name|(?:NullPointer|IndexOutOfBounds|ClassCast|Arithmetic)Exception|panic: runtime error",
            r"|index out of bounds|attempt to \w+ (?:with overflow|by zero)|on a `None` value",
        ),
    },
    Signature {
        kind: CauseKind::MissingFile,
        hint: Hint::Unclear,
        label: "a file is missing",
        next_step: "Restore it on the runner, or run the step that makes it first.",
        wording: r"[Nn]o such file or directory|: cannot open \S+: No such file|sh: \d+: /\S+: not found",
    },
    Signature {
        kind: CauseKind::Crash,
        hint: Hint::Unclear,
        label: "the program crashed",
        next_step: "Follow the stack trace to the last frame in your own code.",
        wording: r"Segmentation fault|SIGSEGV|SIGABRT|core dumped|\w+Sanitizer: |panicked at|^panic: |^Traceback \(most recent",
    },
    Signature {
        kind: CauseKind::TestFailure,
        hint: Hint::Unclear,
        label: "a test failed",
        next_step: "Run the test alone to see whether it fails again.",
        wording: r"^\s*(?:--- FAIL: |FAIL(?:ED)?:? +\S|not ok \d)|\S FAILED$|<<< (?:FAILURE|ERROR)",
    },
];

/// One search rules out nearly every line; the single patterns are compiled only when needed.
static ANY: LazyLock<Regex> =
    LazyLock::new(|| compile(&SIGNATURES.iter().map(|s| s.wording).join("|")));
static EACH: [OnceLock<Regex>; SIGNATURES.len()] = [const { OnceLock::new() }; SIGNATURES.len()];

/// The kinds whose wording a line has, in order of precedence, each with where that wording starts.
pub(super) fn matches(text: &str) -> impl Iterator<Item = (CauseKind, usize)> {
    let candidates = if ANY.is_match(text.as_bytes()) {
        SIGNATURES
    } else {
        &[]
    };
    candidates
        .iter()
        .zip(&EACH)
        .filter_map(|(signature, compiled)| {
            let found = compiled
                .get_or_init(|| compile(signature.wording))
                .find(text.as_bytes())?;
            Some((signature.kind, found.start()))
        })
}

impl CauseKind {
    fn signature(self) -> &'static Signature {
        SIGNATURES
            .iter()
            .find(|signature| signature.kind == self)
            .expect("each kind has a signature")
    }

    pub fn hint(self) -> Hint {
        self.signature().hint
    }

    /// A clause that names the cause, such as "the disk is full".
    pub fn label(self) -> &'static str {
        self.signature().label
    }

    pub fn next_step(self) -> &'static str {
        self.signature().next_step
    }
}

impl std::fmt::Display for CauseKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.label())
    }
}
