import Foundation

/// The place in a ``FileStorage``'s folder that one load may download to.
///
/// The storage leaves it with the load's claim, and the origin finds it there, whatever layers lie between the two.
package final class DownloadSite: Sendable {
    private enum Stage {
        case open
        /// The download keeps its turn until the load has ended, so that the next in line finds the file stored.
        case finished(PartialFile)
        case closed
    }

    private static let polling = Backoff(initial: .milliseconds(1), maximum: .milliseconds(50), jitter: 0)

    let key: DiskKey
    let store: FileBackend
    let owner: EntryFiles

    private let stage = Locked(Stage.open)

    init(for key: DiskKey, in store: FileBackend) {
        self.key = key
        self.store = store
        owner = EntryFiles(of: key.fileName)
    }

    /// A site in the user's own folder for temporary downloads, for a load that no ``FileStorage`` stands in front of.
    ///
    /// No record ever names its file, which therefore goes when it is let go.
    package static func temporary(for key: String) throws -> DownloadSite {
        let url = URL.temporaryDirectory.appending(path: "larder-downloads-\(geteuid())")
        let store = FileBackend(DiskBackend(directory: url, layout: .files, options: DiskOptions()))
        do { try store.format.folder.create(isPrivate: true) } catch { throw store.tier.explain(error, "downloading") }
        // Others can write where the folder lies, and may have made it first.
        var status = stat()
        guard lstat(url.path, &status) == 0, status.st_uid == geteuid(), FileStatus(status).isFolder else {
            throw StorageError(
                .accessDenied, layer: store.context.name,
                message: "\(url.path) is not a folder of this user's. Delete it, or put a FileStorage in front.")
        }
        let site = DownloadSite(for: try store.disk.diskKey(key), in: store)
        site.close()
        return site
    }

    /// Takes the turn to download the key, and with it what earlier downloads have left.
    ///
    /// While another load has the turn, in any process, this waits for as long as that one gets on.
    ///
    /// - Parameter onWait: Hears how many bytes the other has, and what it said of their source.
    /// - Returns: Also the entry that the other has stored, if it got that far.
    package func takeTurn(onWait: (Int64, [String: String]) -> Void) async throws -> (PartialFile, Entry<StoredFile>?) {
        leave(for: .open)
        do {
            store.tier.startUpkeep()
            var (seen, lastChange, polls) = (FileRecord?.none, SuspendingClock.now, 0)
            while true {
                try store.tier.createFolderIfMissing(store.options)
                let turn = try ByteLock(
                    .exclusive, at: owner.turnOffset, in: store.format.folder, isPrivate: store.options.isPrivate)
                if turn != nil || lastChange.duration(to: .now) >= store.options.lockTimeout {
                    return try (PartialFile(at: self, turn: turn), seen.flatMap { try storedEntry(with: $0.body) })
                }
                if let (source, current) = try otherDownload(), current != seen {
                    (seen, lastChange) = (current, .now)
                    onWait(current.size, source)
                }
                polls += 1
                try await Task.sleep(for: Self.polling.wait(afterFailures: polls))
            }
        } catch {
            throw explain(error)
        }
    }

    func keep(finished download: PartialFile) {
        let isKept = stage.withLock { stage in
            guard case .open = stage else { return false }
            stage = .finished(download)
            return true
        }
        if !isKept { download.close() }
    }

    func close() { leave(for: .closed) }

    func explain(_ error: any Error) -> any Error { store.tier.explain(error, "downloading", key: key.spelling) }

    private func leave(for next: Stage) {
        let previous = stage.withLock { stage in
            if case .closed = stage { stage } else { exchange(&stage, with: next) }
        }
        if case .finished(let download) = previous { download.close() }
    }

    private func otherDownload() throws -> (source: [String: String], record: FileRecord)? {
        guard let (header, record) = try unlessDamaged({ try store.format.record(in: owner.partial) }),
            let status = try store.format.folder.status(of: record.body.description)
        else { return nil }
        return (header.metadata.origin, FileRecord(body: record.body, size: Int64(status.size)))
    }

    /// Only that very body will do: the layers in between may have stored something that they made from it.
    private func storedEntry(with body: BodyName) throws -> Entry<StoredFile>? {
        let entry = try unlessDamaged { try store.read(key.spelling, options: ReadOptions()) }
        return entry?.value.url.lastPathComponent == body.description ? entry : nil
    }

    /// A record that makes no sense is as good as none, since the download replaces it. A failed read is not.
    private func unlessDamaged<Found>(_ read: () throws -> Found?) throws -> Found? {
        do {
            return try read()
        } catch  where [.corrupt, .undecodable].contains((explain(error) as? StorageError)?.code) {
            return nil
        }
    }
}

extension ReadOptions {
    /// Where the nearest ``FileStorage`` in front would have this key downloaded.
    package var downloadSite: DownloadSite? { authors.reversed().lazy.compactMap { $0.detector?.downloadSite }.first }
}
