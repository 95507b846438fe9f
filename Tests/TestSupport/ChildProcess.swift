import Foundation
import Larder

/// A process that a test has started. It is killed with this object, if it still runs.
///
/// Its output goes to files, so it never blocks on a full pipe.
package final class ChildProcess: Sendable {
    package let id: pid_t

    private let folder: TemporaryFolder
    /// The exit code, or 128 plus the signal, once the process has been reaped.
    private let status = Locked<Int32?>(nil)

    package init(
        _ program: URL, _ arguments: [String] = [], environment: [String: String] = [:], input: Data = Data()
    ) throws {
        folder = try TemporaryFolder()
        try input.write(to: folder["in"])
        let variables = ProcessInfo.processInfo.environment.merging(environment) { $1 }.map { "\($0)=\($1)" }
        id = try Self.spawn(
            [program.path] + arguments, variables, streams: ["in", "out", "err"].map { [folder] in folder[$0] })
    }

    deinit {
        guard isRunning else { return }
        kill(-id, SIGKILL)
        waitpid(id, nil, 0)
    }

    package var output: String { text(of: "out") }
    package var errorOutput: String { text(of: "err") }
    package var isRunning: Bool { exitStatus == nil }

    /// Signals the process and its own children.
    package func send(_ signal: Int32) {
        if isRunning { kill(-id, signal) }
    }

    /// Returns the exit code, or 128 plus the signal that ended the process.
    @discardableResult
    package func waitForExit() async throws -> Int32 {
        try await eventually(within: .seconds(300)) { !isRunning }
        return exitStatus ?? -1
    }

    /// Returns the output, or throws with the error output if the process fails.
    @discardableResult
    package func waitForSuccess() async throws -> String {
        let status = try await waitForExit()
        guard status == 0 else { throw TestFailure("the process ended with \(status): \(errorOutput)") }
        return output
    }

    private var exitStatus: Int32? {
        status.withLock { status in
            var raw: Int32 = 0
            if status == nil, waitpid(id, &raw, WNOHANG) == id {
                status = raw & 0x7F == 0 ? (raw >> 8) & 0xFF : 128 + raw & 0x7F
            }
            return status
        }
    }

    private func text(of name: String) -> String {
        String(decoding: (try? Data(contentsOf: folder[name])) ?? Data(), as: UTF8.self)
    }

    /// Foundation's `Process` passes on the blocked signals of Swift's threads, and waits on a run loop.
    private static func spawn(_ arguments: [String], _ variables: [String], streams: [URL]) throws -> pid_t {
        #if canImport(Darwin)
        var (actions, attributes): (posix_spawn_file_actions_t?, posix_spawnattr_t?) = (nil, nil)
        #else
        var (actions, attributes) = (posix_spawn_file_actions_t(), posix_spawnattr_t())
        #endif
        posix_spawn_file_actions_init(&actions)
        posix_spawnattr_init(&attributes)
        // The C strings live until this function returns, and the child gets copies.
        let (argv, envp) = (arguments.map { strdup($0) } + [nil], variables.map { strdup($0) } + [nil])
        defer {
            posix_spawn_file_actions_destroy(&actions)
            posix_spawnattr_destroy(&attributes)
            for string in argv + envp { free(string) }
        }
        for (descriptor, file) in streams.enumerated() {
            let flags = descriptor == 0 ? O_RDONLY : O_WRONLY | O_CREAT | O_APPEND
            posix_spawn_file_actions_addopen(&actions, Int32(descriptor), file.path, flags, 0o600)
        }
        var noSignals = sigset_t()
        sigemptyset(&noSignals)
        posix_spawnattr_setsigmask(&attributes, &noSignals)
        #if canImport(Darwin)
        // Sockets cannot be opened as close-on-exec here, and a child that inherited one would keep its port in use.
        let options = POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_CLOEXEC_DEFAULT
        posix_spawnattr_setflags(&attributes, Int16(options))
        #else
        posix_spawnattr_setflags(&attributes, Int16(POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP))
        // A server that outlived a crashed exit test would hold that test's pipe open, and the run would never end.
        for descriptor in try FileManager.default.contentsOfDirectory(atPath: "/proc/self/fd").compactMap({ Int32($0) })
        where descriptor > 2 {
            posix_spawn_file_actions_addclose(&actions, descriptor)
        }
        #endif

        var id: pid_t = 0
        let code = posix_spawn(&id, arguments[0], &actions, &attributes, argv, envp)
        guard code == 0 else { throw TestFailure("cannot start \(arguments[0]): \(String(cString: strerror(code)))") }
        return id
    }
}
