import Larder

extension StorageError {
    private static func sync(_ code: Code, _ message: String, because cause: (any Error)? = nil) -> StorageError {
        StorageError(code, layer: "sync", message: message, underlyingError: cause)
    }

    static let notPersisted = sync(
        .unsupported, "actions are queued in the entity store's storage, and it has none. Make it with `persistingTo:`."
    )

    static let badInterval = sync(.invalidArgument, "the interval is not positive. Pass nil for none.")

    static let damagedHead = sync(
        .corrupt,
        """
        the record \(quote(LogHead.key)) is damaged. Remove it from the storage: the unsent actions stay, and \
        everything is pulled again.
        """
    )

    static let pullStandsStill = sync(
        .invalidArgument, "a page says that there are more, but has no new checkpoint, so the pull would never end.")

    static let pullKeepsExpiring = sync(
        .invalidArgument, "the pull of everything was answered with `.checkpointExpired`, so it would never end.")

    static func queueIsFull(limit: Int) -> StorageError {
        sync(.limitExceeded, "\(limit) actions are waiting to be sent. Synchronize, or raise the limit.")
    }

    static func tooManyUndone(limit: Int) -> StorageError {
        sync(.limitExceeded, "\(limit) undone actions are kept already. Dismiss them, or raise the limit.")
    }

    static func actionIsLost(_ id: String, because cause: any Error) -> StorageError {
        let known = cause as? StorageError
        return sync(
            known?.code ?? .unencodable,
            """
            the action \(quote(id)) failed, and is lost, since it could not be kept as undone: \
            \(known?.message ?? summary(of: cause))
            """, because: cause)
    }

    static func cannotBeQueued(_ type: Any.Type, because cause: any Error) -> StorageError {
        sync(
            .unencodable,
            "this \(type) cannot be encoded and decoded again, so nothing was done: \(summary(of: cause))",
            because: cause)
    }

    static func creationWasUndone(of name: String) -> StorageError {
        sync(.notFound, "the action uses \(quote(name)), whose creation has been taken back. Nothing was done.")
    }

    static func unreadable(_ entry: LogEntry, because cause: any Error) -> StorageError {
        sync(
            .undecodable,
            """
            the waiting action \(quote(entry.id)) cannot be decoded, and holds up later ones: \(summary(of: cause)). \
            It is kept. Have the type read its old form, or give it up with `takeBack(actionID:reason:)`.
            """, because: cause)
    }

    static func ambiguousCreation(by entry: LogEntry) -> StorageError {
        sync(
            .invalidArgument,
            """
            the action \(quote(entry.id)) made \(entry.temporaryIDs.count) entities with temporary ids, and the reply \
            has one id. Reply with `.accepted(assigning:)`.
            """)
    }

    static func notWaiting(_ id: String) -> StorageError {
        sync(.notFound, "the action \(quote(id)) is not waiting. The server may have answered it meanwhile.")
    }
}
