import Foundation

extension DiskBackend {
    func endOfLog() throws -> Int64 {
        try requireWritable()
        do {
            if let end = try WriteLog.end(in: tier.format.folder) { return end }
            try tier.createFolderIfMissing(options)
            return try WriteLog.start(in: tier.format.folder, isPrivate: options.isPrivate)
        } catch {
            throw tier.explain(error, "preparing a fill")
        }
    }

    func metadata(of key: String) throws -> EntryMetadata? {
        do {
            return try tier.format.metadata(of: diskKey(key))
        } catch {
            throw tier.explain(error, "reading", key: key)
        }
    }

    func endClaims(matching _: KeyQuery) async throws {
        try requireWritable()
        do {
            try await tier.lock.hold(timeout: options.lockTimeout) { try WriteLog.append(nil, in: $0) }
        } catch {
            throw tier.explain(error, "clearing")
        }
    }

    /// Throws `.conflict` unless the write may land, and otherwise tells the loads under way that it is about to.
    func admitWrite(of key: DiskKey, if condition: WriteCondition, in folder: borrowing LockedFolder) throws {
        if let mark = condition.mark, try !WriteLog.isUnwritten(key, since: mark.position, in: folder) {
            throw conflict(on: key)
        }
        if !condition.isUnconditional {
            let current = try tier.format.metadata(of: key).flatMap { $0.isExpired(at: context.now) ? nil : $0 }
            guard condition.isMet(by: current) else { throw conflict(on: key) }
        }
        if condition.mark?.isForFill != true { try WriteLog.append(key, in: folder) }
    }

    func conflict(on key: DiskKey) -> StorageError {
        StorageError(.conflict, layer: context.name, key: key.spelling)
    }
}
