//! Imports point down the list of layers in `docs/architecture.md`.

use std::fs;
use std::path::Path;

use itertools::Itertools;
use regex::Regex;

#[test]
fn imports_point_down_the_documented_layers() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let page = fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let (_, table) = page.split_once("| Folder in `src/` |").unwrap();
    let rows = table.lines().take_while(|line| !line.is_empty());
    let layers = rows.filter_map(|row| row.split('`').nth(1)).collect_vec();
    // Single files stand below every folder.
    let depth = |name: &str| {
        layers
            .iter()
            .position(|layer| *layer == name)
            .unwrap_or(layers.len())
    };

    let source = root.join("src");
    let paths = Regex::new(r"\bcrate::(\w+|\{[^;]*)").unwrap();
    let first_words = Regex::new(r"(?:^|[{,])\s*(\w+)").unwrap();
    let mut imports = 0;
    for entry in walkdir::WalkDir::new(&source).min_depth(1) {
        let path = entry.unwrap().into_path();
        let inner = path.strip_prefix(&source).unwrap();
        let layer = inner.iter().next().unwrap().to_str().unwrap();
        assert!(
            !path.is_dir() || layers.contains(&layer),
            "{layer} is in no layer"
        );
        if path.extension().is_none_or(|extension| extension != "rs") {
            continue;
        }
        let text = fs::read_to_string(&path).unwrap();
        for found in paths.captures_iter(&text) {
            for name in first_words.captures_iter(&found[1]) {
                assert!(
                    depth(&name[1]) >= depth(layer),
                    "{inner:?} imports {}",
                    &name[1]
                );
                imports += 1;
            }
        }
    }
    assert!(imports > 500, "only {imports} imports were found");
}
