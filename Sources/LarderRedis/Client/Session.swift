import Foundation
import Larder

/// One connection, from its handshake to its first failure. It belongs to the thread of its ``Link``.
///
/// Replies are matched to calls by their order alone. So a call keeps its place even when its caller has gone, and
/// a connection that is in any doubt is never used again.
final class Session {
    /// What is the same for all connections of a client.
    struct Settings: Sendable {
        let endpoint: Endpoint
        let options: RedisStorage.ConnectionOptions
        let frameSize: Int
        var watchedPrefix: Data?
    }

    /// Commands that were sent together.
    struct Call: Sendable {
        let replyCount: Int
        /// Nil for the session's own commands.
        let promise: Promise<[RedisReply]>?
    }

    let alarm: Alarm
    /// The calls that have been answered, for the link to take.
    var answered: [(call: Call, replies: [RedisReply])] = []
    /// The keys of each invalidation message, for the link to take.
    var changes: [[Data]?] = []
    private(set) var unanswered: ArraySlice<Call> = []

    private let settings: Settings
    private let stream: any ByteStream
    private var parser: RESPParser
    private var replies: [RedisReply] = []
    private var unsent: ArraySlice<UInt8> = []
    private var readBuffer = [UInt8](repeating: 0, count: 64 << 10)
    private var mayHaveMoreToRead = false
    /// Set once the server turns out to be a replica. The session then ends as soon as its calls are answered, since
    /// the server's name may lead to the new primary by now.
    private var demotion: RedisFailure?
    /// When the server last did something that it owed, or else when it began to owe.
    private var lastProgress = ContinuousClock.now

    init(to address: Address, _ settings: Settings) throws {
        self.settings = settings
        alarm = try Alarm()
        parser = RESPParser(limits: RESPParser.Limits(frameSize: settings.frameSize))
        stream =
            settings.endpoint.usesTLS
            ? try TLSStream.connect(to: address, options: settings.options, alarm: alarm)
            : try Socket(to: address, timeout: settings.options.timeout)
    }

    /// Whether all that was given to ``send(_:for:)`` has gone out, and it can be called again.
    var canSend: Bool { unsent.isEmpty && demotion == nil }

    /// Logs in, selects the database and starts tracking. Returns whether the server is part of a cluster.
    func shakeHands() throws -> Bool {
        var commands = [command("HELLO", "3")]
        if let login = settings.endpoint.login?() { commands[0] += command("AUTH", login.user, login.password) }
        if settings.endpoint.database != 0 { commands.append(command("SELECT", "\(settings.endpoint.database)")) }
        if let prefix = settings.watchedPrefix {
            commands.append(command("CLIENT", "TRACKING", "ON", "BCAST", "NOLOOP", "PREFIX", then: prefix))
        }
        send(Pipeline(commands).bytes, for: commands.map { _ in Call(replyCount: 1, promise: nil) })
        while !unanswered.isEmpty {
            let outcome = Result {
                try flush()
                try receive(isReadable: wait(briefly: false))
            }
            // A server that refuses and then hangs up has said why.
            for answer in answered { try answer.replies[0].accepted() }
            try outcome.get()
        }
        defer { answered = [] }
        let greeting = try answered[0].replies[0].expecting(\.elements).map(\.text)
        return zip(greeting, greeting.dropFirst()).contains { $0 == "mode" && $1 == "cluster" }
    }

    func send(_ bytes: [UInt8], for calls: [Call]) {
        if unanswered.isEmpty { lastProgress = .now }
        unsent = bytes[...]
        unanswered += calls
    }

    /// Writes as much as the stream takes without waiting.
    func flush() throws {
        while !unsent.isEmpty {
            // The pointer does not outlive the closure.
            let count = try unsent.withUnsafeBytes(stream.write)
            guard count > 0 else { return }
            // Small writes succeed even when the server is gone, but the later parts of a large one do not.
            if unsent.startIndex > 0 { lastProgress = .now }
            unsent = count == unsent.count ? [] : unsent.dropFirst(count)
        }
    }

    /// Blocks until there is something to do. Returns whether that may be reading.
    func wait(briefly: Bool) -> Bool {
        let patience = unanswered.isEmpty ? settings.options.heartbeat : settings.options.timeout
        let time = briefly || mayHaveMoreToRead ? .zero : lastProgress + patience - .now
        return stream.wait(upTo: time, alarm: alarm) || mayHaveMoreToRead
    }

    /// Takes in what has come, and then keeps the deadline and the heartbeat.
    func receive(isReadable: Bool) throws {
        if isReadable { try read() }
        if let demotion, unanswered.isEmpty { throw demotion }
        let silence = ContinuousClock.now - lastProgress
        if !unanswered.isEmpty {
            guard silence < settings.options.timeout else { throw RedisFailure.silence(for: settings.options.timeout) }
        } else if canSend, silence >= settings.options.heartbeat {
            send(Pipeline([command("PING")]).bytes, for: [Call(replyCount: 1, promise: nil)])
        }
    }

    private func read() throws {
        // The pointers do not outlive the closures.
        let count = try readBuffer.withUnsafeMutableBytes(stream.read)
        mayHaveMoreToRead = count == readBuffer.count
        guard count > 0 else { return }
        readBuffer.withUnsafeBufferPointer { parser.append(UnsafeBufferPointer(rebasing: $0[..<count])) }

        var gotReply = false
        while let frame = try nextFrame() {
            switch frame {
            case .reply(let reply):
                gotReply = true
                try take(reply)
            case .push(let message):
                if message.count == 2, message[0].text == "invalidate" {
                    changes.append(message[1].elements?.compactMap(\.data))
                }
            }
        }
        if gotReply || parser.isWithinFrame { lastProgress = .now }
    }

    private func nextFrame() throws -> RESPParser.Frame? {
        do {
            return try parser.next()
        } catch {
            throw RedisFailure("the answer cannot be read: \(error). Check the port, and whether it needs TLS.")
        }
    }

    private func take(_ reply: RedisReply) throws {
        guard let call = unanswered.first else { throw RedisFailure.unexpectedReply }
        if let text = reply.errorText, text.contains("READONLY ") { demotion = RedisFailure(refusal: text) }
        replies.append(reply)
        guard replies.count == call.replyCount else { return }
        answered.append((call, exchange(&replies, with: [])))
        unanswered.removeFirst()
        // A slice keeps what it has dropped alive.
        if unanswered.startIndex > max(unanswered.count, 64) || unanswered.isEmpty {
            unanswered = Array(unanswered)[...]
        }
    }
}
