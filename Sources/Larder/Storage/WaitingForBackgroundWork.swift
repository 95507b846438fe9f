extension ReadOnlyStorageProtocol {
    /// Waits for the work that earlier calls have left behind in this stack. Call it before the process ends.
    ///
    ///     try await products.waitForBackgroundWork()
    ///     await redis.close()
    ///
    /// That work is the refreshes of stale entries, the dropping of outdated copies, the renewals and leases of a
    /// shared tier, and the removals that an outage has held up. An ``Outbox`` keeps its writes across launches, so
    /// they are not waited for. Nor is a ``prefetch(_:)``, which returns a task to wait for.
    ///
    /// - Throws: The tier's failure if removals or renewals still cannot be delivered. They are kept, and tried again.
    public func waitForBackgroundWork() async throws { try await erasedReads.info.finishBackgroundWork() }
}
