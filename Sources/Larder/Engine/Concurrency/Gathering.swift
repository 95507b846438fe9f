/// Lets calls that wait for the same turn share one piece of work.
///
/// A call enrols, then waits for its turn as it would alone. Whoever gets a turn while still *waiting* leads a group:
/// it takes the others of its line, and does their work too. They are then *taken*, and only collect their outcome.
/// So a call without company costs no task, and nobody waits on purpose for others to come.
final class Gathering<Line: Hashable & Sendable, Item: Sendable, Output: Sendable>: Sendable {
    /// Gives an outcome for each member. Nil has that member do its own work after all, alone.
    typealias Work = @Sendable (Batch<Member>) async -> Batch<Result<Output, any Error>?>

    final class Member: Sendable {
        let item: Item
        /// The load that the caller works for, if any.
        fileprivate let load = WaitNode.current?.node
        fileprivate let outcome = Promise<Output?>()
        fileprivate let state = Locked((hasLeft: false, groupTask: Errand?.none, group: Batch<Member>()))

        fileprivate init(_ item: Item) { self.item = item }

        /// Whether the caller has stopped waiting.
        var hasLeft: Bool { state.withLock { $0.hasLeft } }

        /// A group's work is cancelled when the last of its members has left.
        fileprivate func leave() {
            let (task, group) = state.withLock { state in
                state.hasLeft = true
                return (state.groupTask.take(), exchange(&state.group, with: Batch()))
            }
            if group.reversed().allSatisfy(\.hasLeft) { task?.cancel() }
        }
    }

    /// Unchecked: it adds no state.
    private final class GroupNode: WaitNode, @unchecked Sendable {
        override var isShared: Bool { true }
    }

    /// The waiting members of each line, by their numbers, which rise with arrival.
    private let waiting = Locked((lines: [Line: [Int: Member]](), lastNumber: 0))
    private let limit: Int

    init(upTo limit: Int = .max) { self.limit = limit }

    /// - Parameter turn: Runs the closure that it is given when the caller's turn has come.
    func run(
        _ item: Item, in line: Line, turn: (() async throws -> Output) async throws -> Output, work: @escaping Work
    ) async throws -> Output {
        let member = Member(item)
        let number = waiting.withLock { waiting in
            waiting.lastNumber += 1
            waiting.lines[line, default: [:]][waiting.lastNumber] = member
            return waiting.lastNumber
        }
        defer {
            _ = take(line) { $0.removeValue(forKey: number) }
            member.leave()
        }
        return try await turn {
            let group = take(line) { members in
                guard members.removeValue(forKey: number) != nil else { return Batch<Member>() }
                let others = members.keys.sorted().prefix(limit - 1).compactMap { members.removeValue(forKey: $0) }
                return Batch(of: [member] + others)
            }
            if group.count > 1 { await lead(group, work) }
            if group.count != 1, let output = try await Slots.pausing(during: member.outcome.value) { return output }
            guard let outcome = await work(Batch(member))[0] else { throw CancellationError() }
            return try outcome.get()
        }
    }

    /// The work has a task of its own, so that cancelling the leader cancels only the leader.
    private func lead(_ group: Batch<Member>, _ work: @escaping Work) async {
        let task = Errand()
        for member in group { member.state.withLock { if !$0.hasLeft { ($0.groupTask, $0.group) = (task, group) } } }
        // The work may read a key whose load is one of its own members, and must then not wait for that.
        let place = (node: GroupNode() as WaitNode, depth: (WaitNode.current?.depth ?? 0) + 1)
        for member in group { _ = member.load?.beginWaiting(for: place.node) }
        await withTaskCancellationHandler {
            await task.start(inline: false) {
                let outcomes = await WaitNode.$current.withValue(place) { await work(group) }
                for (member, outcome) in zip(group, outcomes) {
                    member.load?.endWaiting(for: place.node)
                    member.outcome.resolve(outcome?.map(Optional.some) ?? .success(nil))
                }
            }.value
        } onCancel: {
            group[0].leave()
        }
    }

    private func take<Taken>(_ line: Line, _ body: (inout [Int: Member]) -> Taken) -> Taken {
        waiting.withLock { waiting in
            defer { if waiting.lines[line]?.isEmpty == true { waiting.lines[line] = nil } }
            return body(&waiting.lines[line, default: [:]])
        }
    }
}
