/// Lets calls that wait for the same turn share one piece of work.
///
/// A call enrols, then waits for its turn as it would alone. Whoever gets a turn while still *waiting* leads a group:
/// it takes the others of its line, and does their work too. They are then *taken*, and only collect their outcome.
/// So a call without company costs no task, and nobody waits on purpose for others to come.
///
/// Where a group takes its whole line, a call behind another need not queue. It *rides* with that one, which spares it a
/// task and a turn, and only queues after all if the other leaves.
final class Gathering<Line: Hashable & Sendable, Item: Sendable, Output: Sendable>: Sendable {
    /// Gives an outcome for each member. Nil has that member's work done again, alone.
    typealias Work = @Sendable (Batch<Member>) async -> Batch<Result<Output, any Error>?>

    final class Member: Sendable {
        let item: Item
        /// The load that the caller works for, if any.
        fileprivate let load = WaitNode.current
        fileprivate let outcome = Promise<Output>()
        fileprivate let state = Locked((hasLeft: false, group: Group?.none))

        fileprivate init(_ item: Item) { self.item = item }

        /// Whether the caller has stopped waiting.
        var hasLeft: Bool { state.withLock { $0.hasLeft } }

        /// A group's work is cancelled when the last of its members has left.
        fileprivate func leave() {
            let group = state.withLock { exchange(&$0, with: (true, nil)).group }
            if group?.members.reversed().allSatisfy({ $0.member.hasLeft }) == true { group?.cancel() }
        }
    }

    /// A member with, while it rides, the promise that ends the ride.
    fileprivate typealias Enrolment = (member: Member, ride: Promise<Void>?)

    /// The work has a task of its own, so that cancelling the leader cancels only the leader.
    ///
    /// Unchecked: it only adds constants.
    fileprivate final class Group: Errand, @unchecked Sendable {
        let members: Batch<Enrolment>
        private let work: Work

        init(_ members: Batch<Enrolment>, _ work: @escaping Work) {
            (self.members, self.work) = (members, work)
            super.init(within: .current)
            for (member, _) in members {
                member.state.withLock { if !$0.hasLeft { $0.group = self } }
                // The work may read a key whose load is one of its own members, and must then not wait for that.
                _ = member.load?.beginWaiting(for: self)
            }
        }

        override var isShared: Bool { true }

        override nonisolated(nonsending) func run() async {
            await WaitNode.$current.withValue(self) {
                for ((member, ride), shared) in zip(members, await work(members.map(\.member))) {
                    let outcome = shared == nil && !member.hasLeft ? await work(Batch(member))[0] : shared
                    member.load?.endWaiting(for: self)
                    member.outcome.resolve(outcome ?? .failure(CancellationError()))
                    ride?.resolve(.success(()))
                }
            }
        }
    }

    /// The waiting members of each line, by their numbers, which rise with arrival.
    private let waiting = Locked((lines: [Line: [Int: Enrolment]](), lastNumber: 0))
    private let limit: Int?

    /// Without a limit, calls ride. Their turns must then go by arrival alone.
    init(upTo limit: Int? = nil) { self.limit = limit }

    var ridingCount: Int { waiting.withLock { $0.lines.values.flatMap(\.values).count { $0.ride != nil } } }

    /// - Parameter turn: Runs the closure that it is given when the caller's turn has come.
    func run(
        _ item: Item, in line: Line, turn: (() async throws -> Output) async throws -> Output, work: @escaping Work
    ) async throws -> Output {
        let member = Member(item)
        let (number, ride) = waiting.withLock { waiting in
            let ride = limit == nil && waiting.lines[line] != nil ? Promise<Void>() : nil
            waiting.lastNumber += 1
            waiting.lines[line, default: [:]][waiting.lastNumber] = (member, ride)
            return (waiting.lastNumber, ride)
        }
        defer {
            withdraw(number, from: line)
            member.leave()
        }
        if let ride {
            try await Slots.pausing(during: ride.value)
            if let outcome = member.outcome.result { return try outcome.get() }
        }
        return try await turn {
            let group = takeGroup(with: number, from: line)
            if group.count == 1 { return try await (work(Batch(member))[0] ?? .failure(CancellationError())).get() }
            if group.count > 1 { await Group(group, work).complete(inline: false) { member.leave() } }
            return try await Slots.pausing(during: member.outcome.value)
        }
    }

    /// The group in order of arrival. It is empty if the member has been taken.
    private func takeGroup(with number: Int, from line: Line) -> Batch<Enrolment> {
        change(line) { members in
            guard members[number] != nil else { return Batch() }
            let others = members.keys.filter { $0 != number }.sorted().prefix((limit ?? .max) - 1)
            return Batch(of: (others + [number]).sorted().compactMap { members.removeValue(forKey: $0) })
        }
    }

    /// Whoever leaves the queue before its turn ends the rides behind it.
    private func withdraw(_ number: Int, from line: Line) {
        let rides = change(line) { members -> [Promise<Void>] in
            guard let (_, ride) = members.removeValue(forKey: number), ride == nil else { return [] }
            return members.keys.sorted().compactMap { members[$0]?.ride.take() }
        }
        for ride in rides { ride.resolve(.success(())) }
    }

    private func change<Taken>(_ line: Line, _ body: (inout [Int: Enrolment]) -> Taken) -> Taken {
        waiting.withLock { waiting in
            defer { if waiting.lines[line]?.isEmpty == true { waiting.lines[line] = nil } }
            return body(&waiting.lines[line, default: [:]])
        }
    }
}
