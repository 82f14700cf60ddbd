//! Which imports a language's own installation satisfies.

use crate::syntax::Language;

/// The public names of `sys.stdlib_module_names`, from Python 3.11 to 3.14.
const PYTHON: &str = "\
    abc aifc annotationlib antigravity argparse array ast asynchat asyncio asyncore atexit audioop \
    base64 bdb binascii bisect builtins bz2 cProfile calendar cgi cgitb chunk cmath cmd code codecs \
    codeop collections colorsys compileall compression concurrent configparser contextlib contextvars \
    copy copyreg crypt csv ctypes curses dataclasses datetime dbm decimal difflib dis distutils doctest \
    email encodings ensurepip enum errno faulthandler fcntl filecmp fileinput fnmatch fractions ftplib \
    functools gc genericpath getopt getpass gettext glob graphlib grp gzip hashlib heapq hmac html http \
    idlelib imaplib imghdr imp importlib inspect io ipaddress itertools json keyword lib2to3 linecache \
    locale logging lzma mailbox mailcap marshal math mimetypes mmap modulefinder msilib msvcrt \
    multiprocessing netrc nis nntplib nt ntpath nturl2path numbers opcode operator optparse os \
    ossaudiodev pathlib pdb pickle pickletools pipes pkgutil platform plistlib poplib posix posixpath \
    pprint profile pstats pty pwd py_compile pyclbr pydoc pydoc_data pyexpat queue quopri random re \
    readline reprlib resource rlcompleter runpy sched secrets select selectors shelve shlex shutil \
    signal site smtpd smtplib sndhdr socket socketserver spwd sqlite3 sre_compile sre_constants \
    sre_parse ssl stat statistics string stringprep struct subprocess sunau symtable sys sysconfig \
    syslog tabnanny tarfile telnetlib tempfile termios textwrap this threading time timeit tkinter token \
    tokenize tomllib trace traceback tracemalloc tty turtle turtledemo types typing unicodedata unittest \
    urllib uu uuid venv warnings wave weakref webbrowser winreg winsound wsgiref xdrlib xml xmlrpc \
    zipapp zipfile zipimport zlib zoneinfo \
    ";

/// Node's `module.builtinModules`. Newer ones exist only behind `node:`.
const NODE: &str = "\
    assert async_hooks buffer child_process cluster console constants crypto dgram \
    diagnostics_channel dns domain events fs http http2 https inspector module net os path \
    perf_hooks process punycode querystring readline repl stream string_decoder sys timers tls \
    trace_events tty url util v8 vm wasi worker_threads zlib";

const JAVA: &str = "java. javax. jdk. sun. com.sun. org.w3c.dom. org.xml.sax. org.ietf.jgss.";

/// `package` is the part of an import that names something to install.
pub(super) fn provides(language: Language, package: &str) -> bool {
    let is_among = |names: &str| names.split_whitespace().any(|name| name == package);
    match language {
        Language::Python => {
            is_among(PYTHON) || package.starts_with('_') && !package.starts_with("_pytest")
        }
        Language::JavaScript | Language::TypeScript => {
            is_among(NODE) || package.starts_with("node:")
        }
        Language::Rust => is_among("std core alloc proc_macro test"),
        Language::Go => !package.split('/').next().unwrap_or_default().contains('.'),
        Language::Java => JAVA
            .split_whitespace()
            .any(|prefix| format!("{package}.").starts_with(prefix)),
    }
}
