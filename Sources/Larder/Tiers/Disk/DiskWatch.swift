import Foundation

/// Tells a tier's observers of the changes that other processes make in its folder.
final class DiskWatch: Sendable {
    let watcher: FileWatcher

    private let listener: Listener

    init(format: any DiskFormat, context: BackendContext<String, Data>) {
        let listener = Listener(format: format, context: context)
        self.listener = listener
        watcher = FileWatcher(path: format.folder.path) { listener.receive($0) }
    }

    /// Lets the removal of a key be reported by name, even if the key is too long for its file's name.
    func remember(_ key: DiskKey) {
        if key.bytes.count > EntryName.longestWholeKey { listener.remember(key.spelling, of: key.fileName) }
    }
}

private final class Listener: Sendable {
    private static let rememberedBytesLimit = 8 << 20

    private let format: any DiskFormat
    private let context: BackendContext<String, Data>
    private let longKeys = Locked<(byName: [String: String], bytes: Int)>(([:], 0))

    init(format: any DiskFormat, context: BackendContext<String, Data>) {
        self.format = format
        self.context = context
    }

    /// Stacks that never asked for a watch must not wait for this one to come back.
    deinit { context.reportWatching(true) }

    func remember(_ key: String, of name: String) {
        longKeys.withLock { keys in
            if keys.bytes > Self.rememberedBytesLimit { keys = ([:], 0) }
            if keys.byName.updateValue(key, forKey: name) == nil { keys.bytes += key.utf8.count + name.utf8.count }
        }
    }

    func receive(_ event: FileWatcher.Event) {
        switch event {
        case .changed(let names):
            var keys: Set<String?> = []
            for name in names {
                switch format.reading(of: name) {
                case .whole(let key): keys.insert(key)
                case .cut: keys.insert(longKey(of: name))
                case nil: break
                }
            }
            for key in keys { context.reportChange(ofKey: key) }
        case .unknown:
            context.reportChange(ofKey: nil)
        case .lost(let error):
            context.reportWatching(false)
            let message = """
                \(format.folder.path) cannot be watched: \(error). The tiers in front are not used until it can. \
                Check the system's limits on open files and watches.
                """
            context.reportFailure(StorageError(.unavailable, layer: context.name, message: message))
        case .restored:
            context.reportWatching(true)
        }
    }

    /// Nil, which stands for any key, if the file is gone or unreadable and its key was never seen.
    private func longKey(of name: String) -> String? {
        if let key = longKeys.withLock({ $0.byName[name] }) { return key }
        guard let key = try? format.summary(of: name)?.key else { return nil }
        remember(key, of: name)
        return key
    }
}
