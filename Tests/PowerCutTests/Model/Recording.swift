import Foundation
import PowerCutWriter
import TestSupport

/// All that a writer did to the files in a folder, in order, with the moments at which its writes began and returned.
struct Recording {
    enum Event {
        case change(FileTree.Change, of: FileTree.Node)
        /// Covers the node's changes among the events before `start`. A later one may have missed it.
        case flush(FileTree.Node, start: Int)
        case step(Step)
    }

    var events: [Event]
    let folders: Set<FileTree.Node>
}

extension Recording {
    /// Runs the scenario's writer in an empty folder.
    init(of scenario: Scenario) async throws {
        let argument = try JSONEncoder().encode(scenario).text
        try await self.init { root in [Programs.built("PowerCutWriter").path, root.path, argument] }
    }

    /// Runs a command under `strace`. It throws if the events do not account for all that the command left in the folder.
    init(running command: (_ root: URL) -> [String]) async throws {
        let scratch = try TemporaryFolder()
        defer { withExtendedLifetime(scratch) {} }
        let root = scratch.url.resolvingSymlinksInPath().appending(path: "root")
        try FileManager.default.createDirectory(at: root, withIntermediateDirectories: false)
        let arguments = SystemCall.options + ["--output=\(scratch["trace"].path)"] + command(root)
        try await ChildProcess(Programs.require("strace"), arguments).waitForSuccess()

        var interpreter = CallInterpreter(root: root.path)
        for call in try SystemCall.parse(Data(contentsOf: scratch["trace"])) { try interpreter.interpret(call) }
        let (modeled, real) = (FolderContents(interpreter.tree), try FolderContents(reading: root))
        let differences = Set(modeled.entries.keys).union(real.entries.keys).filter {
            modeled.entries[$0] != real.entries[$0] && !CallInterpreter.isSharedMemory($0)
        }
        guard differences.isEmpty else { throw TestFailure("the recording misses a change to \(differences.sorted())") }
        self.init(events: interpreter.events, folders: interpreter.tree.folderNodes)
    }

    /// The same recording, as if the writer had not flushed the nodes that pass `test`.
    func withoutFlushes(of test: (FileTree.Node) -> Bool) -> Recording {
        var recording = self
        for case (let index, .flush(let node, _)) in events.enumerated() where test(node) {
            recording.events[index] = .flush(node, start: 0)
        }
        return recording
    }
}
