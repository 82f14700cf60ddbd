fn main() -> std::process::ExitCode {
    deputy::cli::main()
}
