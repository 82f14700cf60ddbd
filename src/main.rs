fn main() -> std::process::ExitCode {
    deputy::trial::launch_if_asked();
    deputy::cli::main()
}
