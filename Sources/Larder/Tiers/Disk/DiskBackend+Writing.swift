import Foundation

extension DiskBackend: ImmediateBackend {
    /// Above this, the write takes so long that a change of thread adds little.
    private static let largestImmediateValue = 64 << 10
    /// How often a write starts again because its folder is missing, or its temporary file was deleted under it.
    private static let restarts = 4

    func write(_ mutation: Mutation<String, Data>, if condition: WriteCondition) async throws -> Entry<Data>? {
        try requireWritable()
        let key = try diskKey(mutation.key)
        tier.startUpkeep()
        do {
            if let entry = mutation.entry {
                try await store(entry, for: key, if: condition)
            } else {
                try await remove(key, if: condition)
            }
            return nil
        } catch {
            throw tier.explain(error, mutation.entry == nil ? "removing" : "writing", key: mutation.key)
        }
    }

    /// Flushing waits for the device. In a folder that fits its limit, a small write has few files to evict.
    var writesAtOnce: Bool {
        options.durability == .crash && options.sizeLimit.map { tier.books.isComplete && tier.books.size <= $0 } ?? true
    }

    func writeAtOnce(_ boxed: AnyMutation) throws -> Bool {
        let mutation: Mutation<String, Data> = boxed.unboxed()
        guard let entry = mutation.entry, entry.value.count <= Self.largestImmediateValue else { return false }
        try requireWritable()
        let key = try diskKey(mutation.key)
        tier.startUpkeep()
        do {
            let staged = try stage(entry, header: header(for: entry, key: key), for: key)
            var eviction: Result<Bool, any Error>?
            defer { if eviction == nil { staged.discard() } }
            eviction = try tier.lock.ifFree { folder in
                try install(staged, for: key, if: .always, in: folder)
                return evict(atMost: .max, in: folder)
            }
            guard let eviction else { return false }
            if case .failure(let error) = eviction { tier.report(error, "evicting") }
            if let limit = options.sizeLimit { tier.followUpWrite(limit: limit) }
            return true
        } catch  where error is LockedFolder.Missing || (error as? SystemCallError)?.code == ENOENT {
            return false
        } catch {
            throw tier.explain(error, "writing", key: mutation.key)
        }
    }

    private func store(_ entry: Entry<Data>, for key: DiskKey, if condition: WriteCondition) async throws {
        let header = try header(for: entry, key: key)
        if options.sizeLimit != nil { await tier.books.waitForOpening() }

        for restartsLeft in (0...Self.restarts).reversed() {
            do {
                try await replaceFile(of: key, header: header, entry: entry, if: condition)
                break
            } catch let error as SystemCallError where error.code == ENOENT && restartsLeft > 0 {
                try tier.createFolderIfMissing(options)
            }
        }
        if let limit = options.sizeLimit {
            await tier.keepWithin(limit, timeout: options.lockTimeout)
        }
    }

    /// Writes the files under temporary names, and takes the lock only to check the condition and rename them.
    private func replaceFile(
        of key: DiskKey, header: [UInt8], entry: Entry<Data>, if condition: WriteCondition
    ) async throws {
        let staged = try stage(entry, header: header, for: key)
        var eviction: Result<Bool, any Error>?
        defer { if eviction == nil { staged.discard() } }
        eviction = try await tier.lock.hold(timeout: options.lockTimeout) { [self] folder in
            try install(staged, for: key, if: condition, in: folder)
            return evict(atMost: DiskTier.deletionsPerLock, in: folder)
        }
        guard let eviction else { throw SystemCallError("open", code: ENOENT) }
        if case .failure(let error) = eviction { tier.report(error, "evicting") }
        try tier.flusher.flush(for: options.durability)
    }

    /// Throws if the entry is too large.
    private func header(for entry: Entry<Data>, key: DiskKey) throws -> [UInt8] {
        try options.limits.checkValue(ofSize: entry.value.count, forKey: key.spelling, layer: context.name)
        let header = tier.format.header(for: entry, key: key)
        try requireRoom(for: header.count + entry.value.count, key: key.spelling)
        return header
    }

    private func stage(_ entry: Entry<Data>, header: [UInt8], for key: DiskKey) throws -> StagedEntry {
        let format = tier.format
        let keyFile = try format.keyFile(for: key.fileName).map { name in
            (name: name, temporary: try TemporaryFile(in: format.folder, body: Data(key.bytes), options: options))
        }
        do {
            let file = try TemporaryFile(
                in: format.folder, header: header, body: entry.value, isDatedExactly: !format.holdsMetadata,
                options: options)
            return StagedEntry(
                file: file, keyFile: keyFile, size: header.count + entry.value.count,
                expiresAt: format.holdsMetadata ? entry.metadata.expiresAt : nil)
        } catch {
            keyFile?.temporary.discard()
            throw error
        }
    }

    private func install(
        _ staged: StagedEntry, for key: DiskKey, if condition: WriteCondition, in folder: borrowing LockedFolder
    ) throws {
        try admitWrite(of: key, if: condition, in: folder)
        let olderFiles = try tier.format.olderFiles(of: key)
        if let keyFile = staged.keyFile {
            try folder.rename(keyFile.temporary, to: keyFile.name)
            try tier.flusher.keepOrder(after: keyFile.name)
        }
        try tier.install(staged.file, for: key, size: staged.size, expiresAt: staged.expiresAt, in: folder)
        if !olderFiles.isEmpty { try tier.flusher.keepOrder(after: key.fileName) }
        for name in olderFiles { try tier.delete(name, in: folder) }
    }

    /// Evicts under the lock that a write holds anyway. The write has landed, so a failure is only to be reported.
    private func evict(atMost count: Int, in folder: borrowing LockedFolder) -> Result<Bool, any Error> {
        guard let limit = options.sizeLimit else { return .success(true) }
        do { return .success(try tier.evict(toFit: limit, atMost: count, in: folder)) } catch { return .failure(error) }
    }

    private func remove(_ key: DiskKey, if condition: WriteCondition) async throws {
        let removed: Void? = try await tier.lock.hold(timeout: options.lockTimeout) { [self] folder in
            try admitWrite(of: key, if: condition, in: folder)
            // The file that reads use goes last, so that none of them sees an older value.
            for name in try tier.format.olderFiles(of: key).reversed() + [key.fileName] {
                try tier.delete(name, in: folder)
            }
        }
        guard removed != nil || condition.isMet(by: nil) else { throw conflict(on: key) }
        try tier.flusher.flush(for: options.durability)
    }

    private func requireRoom(for fileSize: Int, key: String) throws {
        guard let limit = options.sizeLimit, fileSize > limit else { return }
        throw StorageError(
            .limitExceeded, layer: context.name, key: key,
            message: """
                the file for \(StorageError.quote(key)) would have \(fileSize) bytes, and the size limit of the whole \
                folder is \(limit). Nothing was written. Store less, or raise the limit.
                """)
    }
}

/// An entry whose files are written, and still have their temporary names.
private struct StagedEntry: Sendable {
    let file: TemporaryFile
    let keyFile: (name: String, temporary: TemporaryFile)?
    let size: Int
    let expiresAt: Date?

    func discard() {
        file.discard()
        keyFile?.temporary.discard()
    }
}
