#if os(Linux)
import Foundation
import Larder
import TestSupport
import TestTraits
import Testing

/// Makes the kernel fail one system call of a real write, through strace.
@Suite(.enabled(if: Programs.allow("strace")), .throttled)
struct DiskSystemCallTests {
    private struct Outcome {
        let report: String
        let value: String?
        let temporaryFiles: [String]
        let trace: [Substring]
    }

    /// strace takes the place of the shell, since a process may only be allowed to trace its own children.
    private static let script = """
        strace=$1 ready=$2 trace=$3 injection=$4; shift 4
        "$@" &
        while [ ! -e "$ready" ]; do sleep 0.01; done
        exec "$strace" -f -p $! -o "$trace" -e trace=%file,%desc $injection
        """

    @Test("A failure of any system call of an update leaves a whole value and a clear error", arguments: diskLayouts)
    func eachCall(layout: DiskLayout) async throws {
        let calls = try Self.callsOfWriter(in: await update(layout, injecting: nil).trace)
        var fatal: Set<String> = []
        for (index, call) in calls.enumerated() {
            let ordinal = calls[...index].count { $0 == call }
            let outcome = try await update(layout, injecting: "\(call):error=EIO:when=\(ordinal)")
            let comment: Comment = "\(call) number \(ordinal): \(outcome.report)"
            #expect(outcome.temporaryFiles == [], comment)
            guard outcome.report != "ok\n" else {
                #expect(outcome.value == "old new", comment)
                continue
            }
            fatal.insert(call.hasPrefix("rename") ? "rename" : call)
            let isRenamed = calls[..<index].contains { $0.hasPrefix("rename") }
            #expect(outcome.value == (isRenamed ? "old new" : "old"), comment)
            #expect(outcome.report.hasPrefix("unavailable") && outcome.report.contains("Input/output error"), comment)
        }
        #expect(fatal.isSuperset(of: ["openat", "writev", "fsync", "close", "flock", "rename"]))
    }

    @Test(
        "The system's reason decides the error's code",
        arguments: [
            ("writev:error=ENOSPC", "outOfSpace"), ("fsync:error=EDQUOT", "outOfSpace"),
            ("openat:error=EPERM", "accessDenied"), ("openat:error=EACCES", "accessDenied"),
            ("writev:error=EINTR:when=1", "ok"), ("/rename.*:error=ENOENT:when=1", "ok"),
        ])
    func reasons(injection: String, code: String) async throws {
        let outcome = try await update(.standard, injecting: injection)
        #expect(outcome.report.hasPrefix(code) && outcome.trace.contains { $0.hasSuffix("(INJECTED)") })
        #expect(outcome.value == (code == "ok" ? "old new" : "old") && outcome.temporaryFiles == [])
    }

    private func update(_ layout: DiskLayout, injecting injection: String?) async throws -> Outcome {
        let folder = try DiskFolder(layout)
        try await folder.open().set(Data("old".utf8), forKey: "key")
        let (ready, go, trace) = (folder.parent["ready"], folder.parent["go"], folder.parent["trace"])
        let tracer = [
            try Programs.require("strace").path, ready.path, trace.path, injection.map { "--inject=\($0)" } ?? "",
        ]
        let child = [
            Programs.built("DiskChild").path, folder.url.path, "\(layout)", "append-when-told", ready.path, go.path,
        ]
        let process = try ChildProcess(URL(filePath: "/bin/sh"), ["-fc", Self.script, "sh"] + tracer + child)
        try await eventually {
            guard process.isRunning else { throw TestFailure("strace ended: \(process.errorOutput)") }
            return process.errorOutput.contains("attached")
        }
        try Data().write(to: go)
        let report = try await process.waitForSuccess()
        let temporaryFiles = try folder.names().filter { $0.hasSuffix(".tmp") }
        return Outcome(
            report: report, value: try await folder.open().diskText("key"), temporaryFiles: temporaryFiles,
            trace: try String(contentsOf: trace, encoding: .utf8).split(separator: "\n"))
    }

    /// The calls, in order, of the thread that wrote the file. A line of the trace is a thread's number and a call.
    private static func callsOfWriter(in trace: [Substring]) throws -> [String] {
        let calls = trace.compactMap { $0.prefixMatch(of: /(\d+) +(\w+)\(/)?.output }
        let writer = try #require(calls.first { $0.2 == "writev" }).1
        // The rest is the runtime's own: memory, and waking other threads.
        return calls.filter { $0.1 == writer }.map { String($0.2) }.filter {
            !["mmap", "write", "epoll_ctl"].contains($0)
        }
    }
}
#endif
