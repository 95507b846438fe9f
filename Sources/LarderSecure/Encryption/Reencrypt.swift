import Foundation
import Larder

extension StorageProtocol where Key == String, Value == Data {
    /// Rewrites under `key` each value that is under a previous one, and returns how many that was.
    ///
    ///     try await disk.reencrypt(using: newKey, previousKeys: [oldKey])
    ///
    /// Call it on the storage that you call `encrypted(using:)` on, once all writers use `key`. Each value is replaced
    /// atomically and keeps its deadline and tags, so the storage can stay in use, and a run that stopped can be
    /// repeated. When it returns, the previous keys are no longer needed.
    ///
    /// Values that cannot be decrypted are left as they are. The others are still rewritten, and then it throws.
    @discardableResult
    public func reencrypt(using key: EncryptionKey, previousKeys: [EncryptionKey]) async throws -> Int {
        let (format, layer) = (EncryptedFormat(key: key, previousKeys: previousKeys), layer)
        var (rewritten, failed) = (0, 0)
        var firstFailure: StorageError?
        for try await name in keys() {
            do {
                if try await format.rewrite(name, in: layer) { rewritten += 1 }
            } catch let error as StorageError where [.wrongKey, .corrupt, .undecodable].contains(error.code) {
                firstFailure = firstFailure ?? error
                failed += 1
            }
        }
        guard let error = firstFailure else { return rewritten }
        throw StorageError(
            error.code, layer: error.layer, key: error.key,
            message: "values re-encrypted: \(rewritten); left as they were: \(failed). The first: \(error.message)",
            underlyingError: error)
    }
}

extension EncryptedFormat {
    fileprivate func rewrite(_ name: String, in layer: any Layer<String, Data>) async throws -> Bool {
        do {
            let steps = try await layer.edit(name, Request()) { current in
                guard let current, !current.isMadeUp, !isCurrent(current.value) else { return Steps() }
                return Steps(current.holding(try seal(open(current.value, forKey: name), forKey: name)))
            }
            return !steps.isEmpty
        } catch let failure as CodecFailure {
            throw failure.error(forKey: name, layer: layer.info.tierName)
        }
    }
}
